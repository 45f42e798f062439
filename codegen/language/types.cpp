#include "codegen/language/types.hpp"

#include <algorithm>

#include "codegen/language/numbers.hpp"

namespace fuseplan::language {
namespace {

DType join(DType a, DType b) {
  const DTypeInfo& x = info(a);
  const DTypeInfo& y = info(b);
  if (a == b) return a;
  if (x.kind != y.kind) return x.kind > y.kind ? a : b;
  if (x.kind == Kind::integer && x.is_signed != y.is_signed) {
    return join(x.is_signed ? a : b, a == DType::u8 || b == DType::u8 ? DType::i16 : DType::i64);
  }
  if (x.bytes == y.bytes) return DType::f32;
  return x.bytes > y.bytes ? a : b;
}

/// The type of a number that has no tensor to take one from.
DType default_type(Kind kind) { return kind == Kind::floating ? DType::f32 : host_type(kind); }

}  // namespace

DType held(DType type) { return info(type).narrow ? DType::f32 : type; }
DType widened(DType type) { return is_float(type) && info(type).bytes == 1 ? DType::f32 : type; }
DType floating(DType type) { return is_float(type) ? widened(type) : DType::f32; }

DType promote(std::span<const Value> operands, DType (*read)(DType)) {
  DType type = DType::boolean;
  Kind numbers = Kind::boolean;
  for (const Value& operand : operands) {
    if (const auto* tensor = operand.as<Tensor>()) type = join(type, read(tensor->type));
    if (const auto* number = operand.as<NumberExpr>()) numbers = std::max(numbers, info(number->dtype()).kind);
  }
  return numbers > info(type).kind ? default_type(numbers) : type;
}

NodeId convert_node(Builder& builder, NodeId node, DType dtype) {
  return builder[node].dtype == dtype ? node : builder.add(Cast{node, false}, dtype, builder[node].shape);
}

NodeId number_node(Builder& builder, const NumberExpr& number) {
  return builder.add(Number{number}, number.dtype(), {});
}

Result<void> check_numeric(const Builder& builder, const Value& value) {
  if (value.is<Tensor>() || value.is<NumberExpr>()) return success();
  return builder.fail("expected a tensor or a number, but got {}", describe(value));
}

Result<NodeId> operand_node(Builder& builder, const Value& value, DType dtype) {
  BOOST_OUTCOME_TRY(check_numeric(builder, value));
  if (const auto* tensor = value.as<Tensor>()) return convert_node(builder, tensor->node, dtype);
  BOOST_OUTCOME_TRY(const NumberExpr number, fit_number(builder, *value.as<NumberExpr>(), dtype));
  return number_node(builder, number);
}

DType moved_as(const Builder& builder, std::span<const Value> values, DType type) {
  const auto exact = [&](const Value& value) {
    if (const auto* tensor = value.as<Tensor>()) return builder[tensor->node].dtype == type;
    const auto* number = value.as<NumberExpr>();
    return number != nullptr && number->as_literal() &&
           cast(cast(*number, type), DType::f32) == cast(*number, DType::f32);
  };
  return info(type).bytes != 2 || std::ranges::all_of(values, exact) ? type : held(type);
}

Result<Tensor> to_tensor(Builder& builder, const Value& value) {
  if (const auto* tensor = value.as<Tensor>()) return *tensor;
  BOOST_OUTCOME_TRY(check_numeric(builder, value));
  return cast_value(builder, value, default_type(info(value.as<NumberExpr>()->dtype()).kind));
}

NodeId stored(Builder& builder, const Tensor& tensor) { return convert_node(builder, tensor.node, tensor.type); }

Result<Tensor> cast_value(Builder& builder, const Value& value, DType dtype) {
  BOOST_OUTCOME_TRY(check_numeric(builder, value));
  if (const auto* number = value.as<NumberExpr>()) {
    return Tensor{number_node(builder, convert_number(*number, dtype)), dtype};
  }
  NodeId node = value.as<Tensor>()->node;
  // A cast to an 8-bit float saturates, so it changes the infinity of even its own type.
  if (dtype == DType::f8e5m2 && builder[node].dtype == dtype) node = convert_node(builder, node, DType::f32);
  return Tensor{convert_node(builder, node, dtype), dtype};
}

Result<Tensor> bitcast(Builder& builder, const Tensor& tensor, DType dtype) {
  const DTypeInfo& from = info(tensor.type);
  const DTypeInfo& to = info(dtype);
  if (from.bytes != to.bytes) {
    return builder.fail("{} has {} bits and {} has {}; they must be of one width", from.name, 8 * from.bytes, to.name,
                        8 * to.bytes);
  }
  const NodeId bits = stored(builder, tensor);
  return Tensor{dtype == tensor.type ? bits : builder.add(Cast{bits, true}, dtype, builder.shape(tensor)), dtype};
}

}  // namespace fuseplan::language
