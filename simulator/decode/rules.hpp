#pragma once

#include <span>
#include <string_view>

#include "simulator/decode/decoder.hpp"

// The meaning of each opcode, by group.

namespace fuseplan::simulator {

struct Rule {
  std::string_view name;
  void (*decode)(Decoder&);
};

[[nodiscard]] std::span<const Rule> integer_rules();
[[nodiscard]] std::span<const Rule> bit_rules();
/// These come before any other rule of the same name when the instruction's type is a float.
[[nodiscard]] std::span<const Rule> float_rules();
[[nodiscard]] std::span<const Rule> comparison_rules();
[[nodiscard]] std::span<const Rule> conversion_rules();
[[nodiscard]] std::span<const Rule> memory_rules();
[[nodiscard]] std::span<const Rule> control_rules();

/// Applies `operation` to the instruction's inputs, which have the `inputs` types, and assigns the result.
inline void compute(Decoder& d, LaneOperation operation, Type result, std::initializer_list<Type> inputs) {
  if (d.operand_count() != inputs.size() + 1) d.reject("this number of operands is not supported");
  std::array<Slot, 4> slots{};
  for (std::size_t i = 0; i < inputs.size(); ++i) slots[i] = d.input(i + 1, inputs.begin()[i]);
  const Slot target = d.output(d.term(0), result);
  d.emit(Compute{operation.run}, {&target, 1}, std::span(slots).first(inputs.size()));
}

}  // namespace fuseplan::simulator
