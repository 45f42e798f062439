#pragma once

#include <fuseplan/number_expr.hpp>

#include "codegen/portable/numbers.hpp"

namespace fuseplan {

/// `apply` for the launch path, which inlines it.
inline bool size_operation(DimOp op, std::int64_t a, std::int64_t b, std::int64_t& result) {
  switch (op) {
    case DimOp::floor_divide: return portable::floor_divide(a, b, result);
    case DimOp::modulo: return portable::modulo(a, b, result);
    case DimOp::minimum: return portable::minimum(a, b, result);
    case DimOp::maximum: return portable::maximum(a, b, result);
    case DimOp::broadcast: return portable::broadcast(a, b, result);
  }
  return false;
}

inline std::int64_t magic_number(MagicPart part, int bits, std::int64_t divisor) {
  return (part == MagicPart::shift ? portable::divisor_shift : portable::divisor_multiplier)(bits, divisor);
}

}  // namespace fuseplan
