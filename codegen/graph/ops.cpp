#include "codegen/graph/ops.hpp"

namespace fuseplan {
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
  // Through f64 it would be rounded twice.
  if (op == "_fma"_op && operands == DType::f32) return Scalar::of(std::fmaf(a.real(), b.real(), c.real()));
  const DType result = result_type(op, operands);
  if (is_float(operands)) return {portable::on_reals(row.real.compute, a.bits, b.bits, c.bits, result)};
  return {portable::on_integers(row.integer.compute, a.bits, b.bits, c.bits, result)};
}

std::optional<IntegerRule> integer_rule(Op op) {
  if (op == "floordiv"_op || op == "mod"_op) return IntegerRule{false, "is an integer division by zero"};
  if (op == "pow"_op) return IntegerRule{true, "is a negative power of an integer; make the base a float"};
  if (info(op).typing == Typing::shift) return IntegerRule{true, "is a shift by a negative count"};
  return std::nullopt;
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
  const auto rule = integer_rule(op);
  if (rule && (rule->allows_zero ? b.bits < 0 : b.bits == 0)) return failure(rule->failure);
  if (row.real.compute != nullptr && portable::has_wrapped(row.real.compute, a.bits, b.bits, c.bits, result.bits)) {
    return failure("overflows 64 bits");
  }
  return result;
}

}  // namespace fuseplan
