#pragma once

#include "codegen/language/builder.hpp"

/// The parameters of a fusion, and how its symbols follow from their shapes.
namespace fuseplan::language {

/// A parameter as annotated.
struct Declared {
  std::string_view name;
  std::optional<DType> dtype;  ///< None for `Tensor`.
  std::optional<Shape> shape;  ///< None for a number. It leaves out the axes of `...`.
  bool has_batch = false;      ///< Whether it starts with `...`.
  Location where;
};

struct Signature {
  std::vector<Declared> parameters;
  std::vector<std::string_view> symbols;
  std::vector<Solution> solutions;  ///< Their axes are counted after those of `...`.
};

/// Finds the order in which a launch solves the symbols: first those that stand alone on an axis, then each that is the
/// one unknown of an axis `a*S + b`.
[[nodiscard]] Result<std::vector<Solution>> plan_solutions(const Signature& signature);

/// Checks the `arguments` of a fusion that another one calls, converts its numbers, and gives the size that each of its
/// symbols stands for in the caller's terms.
[[nodiscard]] Result<std::map<std::string, DimExpr, std::less<>>> bind_call(Builder& builder,
                                                                            const Signature& signature,
                                                                            std::span<Value> arguments);

/// `value` for a parameter annotated `int`, `float` or `bool`. An integer may stand for a float.
[[nodiscard]] Result<NumberExpr> number_argument(const Builder& builder, const Declared& parameter, const Value& value);

}  // namespace fuseplan::language
