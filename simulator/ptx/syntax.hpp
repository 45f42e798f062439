#pragma once

#include <optional>
#include <string_view>
#include <variant>
#include <vector>

#include "simulator/ptx/types.hpp"

// PTX as it is written. Every string_view points into the text that was parsed.

namespace fuseplan::simulator {

/// A name, a number, or their sum.
struct Term {
  std::string_view name;
  u64 value = 0;
  u8 float_bits = 0;     ///< 32 or 64 if `value` holds a float literal of that width.
  bool negated = false;  ///< Written with `!`.
};

/// One term, or the several of `{a, b}`, `(a, b)` or `a|b`.
struct Operand {
  std::vector<Term> terms;
  bool parenthesized = false;
};

struct Operation {
  std::string_view opcode;  ///< With its modifiers, as in "ld.global.f32".
  std::optional<Term> guard;
  std::vector<Operand> operands;
  u32 line = 0;
};

struct Registers {
  std::string_view name;
  Type type;
  u32 count = 0;  ///< Of `name<count>`; 0 for a single register.
};

struct Variable {
  std::string_view name;
  Space space = Space::global;
  Type type;
  u32 alignment = 1;
  u64 bytes = 0;  ///< 0 for an array of no stated size, such as dynamic shared memory.
  std::vector<Term> initializer;
};

struct Label {
  std::string_view name;
};

struct BranchTargets {
  std::string_view name;
  std::vector<Term> labels;
};

struct OpenScope {};
struct CloseScope {};

using Statement = std::variant<Operation, Registers, Variable, Label, BranchTargets, OpenScope, CloseScope>;

/// What a kernel's directives demand of a launch.
struct LaunchBounds {
  std::optional<Dim3> largest_block;
  std::optional<Dim3> required_block;
  std::optional<Dim3> required_cluster;
  std::optional<Dim3> largest_cluster;
  bool needs_cluster = false;
};

struct Function {
  std::string_view name;
  bool is_kernel = false;
  std::vector<Variable> results;
  std::vector<Variable> parameters;
  LaunchBounds bounds;
  std::vector<Statement> body;  ///< From its OpenScope to its CloseScope.
};

struct Module {
  int architecture = 0;
  bool architecture_specific = false;  ///< As sm_90a, which no later device runs.
  std::vector<Variable> variables;
  std::vector<Function> functions;  ///< Only those with a body.
};

/// The bits of a literal as a value of `type`.
[[nodiscard]] u64 literal_bits(const Term& term, Type type);

}  // namespace fuseplan::simulator
