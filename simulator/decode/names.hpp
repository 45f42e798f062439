#pragma once

#include <optional>
#include <string_view>
#include <unordered_map>
#include <variant>
#include <vector>

#include "simulator/program.hpp"
#include "simulator/ptx/syntax.hpp"

namespace fuseplan::simulator {

/// A variable's address within its space.
struct Placed {
  Space space;
  u64 address;
};

struct LabelNumber {
  u32 number;
};

/// What a name stands for. A Variable is in shared memory and takes up room only once it is used.
using Symbol = std::variant<Slot, Placed, const Variable*, LabelNumber, const BranchTargets*>;

/// The names declared between one pair of braces.
struct Scope {
  struct Numbered {
    Slot first;
    u32 count;
  };

  std::unordered_map<std::string_view, Symbol> symbols;
  std::unordered_map<std::string_view, Numbered> numbered_registers;  ///< By prefix: "%r" for %r<8>.
  const Scope* outer = nullptr;
};

/// The innermost meaning of `name`.
[[nodiscard]] std::optional<Symbol> look_up(const Scope& scope, std::string_view name);

}  // namespace fuseplan::simulator
