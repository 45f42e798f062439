#include "codegen/graph/ops.hpp"

namespace fuseplan {
namespace reference {

double modulo(double a, double b) {
  const double rest = std::fmod(a, b);
  if (rest == 0) return std::copysign(0.0, b);
  return (rest < 0) != (b < 0) ? rest + b : rest;
}

double floor_divide(double a, double b) {
  if (b == 0) return a / b;
  const double rest = std::fmod(a, b);
  const double whole = (a - rest) / b - (rest != 0 && (rest < 0) != (b < 0) ? 1 : 0);
  return whole == 0 ? std::copysign(0.0, a / b) : std::nearbyint(whole);
}

std::int64_t floor_divide(std::int64_t a, std::int64_t b) {
  return b == -1 ? static_cast<std::int64_t>(-wrapping(a)) : apply(DimOp::floor_divide, a, b).value_or(0);
}

std::int64_t modulo(std::int64_t a, std::int64_t b) { return apply(DimOp::modulo, a, b).value_or(0); }

std::int64_t power(std::int64_t base, std::int64_t exponent) {
  if (exponent < 0 && base != 1 && base != -1) return 0;
  std::uint64_t result = 1;
  for (std::uint64_t square = wrapping(base), rest = wrapping(exponent); rest != 0; rest /= 2, square *= square) {
    if (rest % 2 != 0) result *= square;
  }
  return static_cast<std::int64_t>(result);
}

}  // namespace reference

namespace {

std::array<Scalar, 3> padded(std::span<const Scalar> values) {
  std::array<Scalar, 3> all{};
  std::ranges::copy(values, all.begin());
  return all;
}

}  // namespace

const OpInfo& info(Op op) { return op_table[op.row]; }

DType result_type(Op op, DType operands) { return info(op).typing == Typing::predicate ? DType::boolean : operands; }

Scalar apply(Op op, DType operands, std::span<const Scalar> values) {
  const OpInfo& row = info(op);
  const auto [a, b, c] = padded(values);
  if (row.typing == Typing::select) return a.bits != 0 ? b : c;
  const DType result = result_type(op, operands);
  if (is_float(operands)) return convert(Scalar::of(row.real(a.real(), b.real(), c.real())), DType::f64, result);
  const std::int64_t whole = row.integer(a.bits, b.bits, c.bits);
  return result == DType::boolean ? Scalar{whole & 1} : convert({whole}, DType::i64, result);
}

Result<Scalar> apply_checked(Op op, DType operands, std::span<const Scalar> values) {
  const Scalar result = apply(op, operands, values);
  const OpInfo& row = info(op);
  if (operands != DType::i64) return result;
  const auto [a, b, c] = padded(values);
  const auto failure = [&, left = a.bits, right = b.bits](std::string_view cause) {
    if (row.arity == 1) return input_error("{}({}) {}", row.symbol.empty() ? row.name : row.symbol, left, cause);
    return input_error("{} {} {} {}", left, row.symbol, right, cause);
  };
  if ((op == "floordiv"_op || op == "mod"_op) && b.bits == 0) return failure("is an integer division by zero");
  if (op == "pow"_op && b.bits < 0) return failure("is a negative power of an integer; make the base a float");
  if (row.typing == Typing::shift && b.bits < 0) return failure("is a shift by a negative count");
  // A wrapped result lies at least 2^64 from the true one, which a double gives closely enough.
  const auto real = [](Scalar value) { return static_cast<double>(value.bits); };
  if (row.real != nullptr && std::abs(row.real(real(a), real(b), real(c)) - real(result)) > 0x1.8p63) {
    return failure("overflows 64 bits");
  }
  return result;
}

}  // namespace fuseplan
