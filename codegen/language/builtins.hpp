#pragma once

#include "codegen/language/arguments.hpp"
#include "codegen/language/updates.hpp"

/// The functions that are neither a row of the table of operations nor written in the prelude.
namespace fuseplan::language {

/// A call of a built-in function, with an argument for each parameter: None where an optional one was left out.
struct BuiltinCall {
  Builder& builder;
  Updates& updates;
  std::vector<Value> arguments;

  [[nodiscard]] const Value& operator[](std::size_t index) const { return arguments[index]; }
};

struct BuiltinInfo {
  std::string_view name;  ///< One that starts with `_` is for the prelude alone.
  std::array<std::string_view, 4> parameters;
  std::size_t required;
  Result<Value> (*run)(BuiltinCall&);
};

[[nodiscard]] std::span<const BuiltinInfo> builtin_table();

[[nodiscard]] Result<Value> call_builtin(Builder& builder, Updates& updates, Builtin builtin, CallArguments given);

}  // namespace fuseplan::language
