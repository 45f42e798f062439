#pragma once

#include "codegen/language/builder.hpp"

/// Arithmetic on numbers, which the host computes and which mean what they mean in Python.
namespace fuseplan::language {

/// The bool, i64 or f64 in which the host holds a number of this kind.
[[nodiscard]] DType host_type(Kind kind);

/// The language's cast of a number.
[[nodiscard]] NumberExpr convert_number(const NumberExpr& number, DType dtype);

[[nodiscard]] Result<NumberExpr> apply_to_numbers(Builder& builder, Op op, std::vector<NumberExpr> operands);

/// `number` as an element of a tensor of type `dtype`. Unlike a cast, this refuses an integer that doesn't fit.
[[nodiscard]] Result<NumberExpr> fit_number(Builder& builder, const NumberExpr& number, DType dtype);

}  // namespace fuseplan::language
