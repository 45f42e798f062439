#pragma once

#include "codegen/language/builder.hpp"

/// The language's rules for the types of results, and the casts that carry them out.
namespace fuseplan::language {

/// The type of the nodes that compute on values of this type.
[[nodiscard]] DType held(DType type);
/// The type as operations read it: an 8-bit float is f32.
[[nodiscard]] DType widened(DType type);
/// The type as the float functions read it.
[[nodiscard]] DType floating(DType type);

/// The type in which tensors and numbers meet, with each tensor's type read through `read`.
[[nodiscard]] DType promote(std::span<const Value> operands, DType (*read)(DType));

/// `node` cast to `dtype`, unless it has that type.
NodeId convert_node(Builder& builder, NodeId node, DType dtype);
NodeId number_node(Builder& builder, const NumberExpr& number);

/// A tensor or a number as a node of type `dtype`, where it meets tensors of that type.
[[nodiscard]] Result<NodeId> operand_node(Builder& builder, const Value& value, DType dtype);

/// The type of the node that holds these tensors and numbers side by side as `type`: that type itself where it loses
/// nothing, so that narrow values stay narrow while they are only moved.
[[nodiscard]] DType moved_as(const Builder& builder, std::span<const Value> values, DType type);

/// A tensor as it is, or a number as a bool, i64 or f32 of rank 0.
[[nodiscard]] Result<Tensor> to_tensor(Builder& builder, const Value& value);
/// The node that holds `tensor` as it would be stored.
NodeId stored(Builder& builder, const Tensor& tensor);

/// A cast that the description asks for.
[[nodiscard]] Result<Tensor> cast_value(Builder& builder, const Value& value, DType dtype);
[[nodiscard]] Result<Tensor> bitcast(Builder& builder, const Tensor& tensor, DType dtype);

/// Refuses what is neither a tensor nor a number.
[[nodiscard]] Result<void> check_numeric(const Builder& builder, const Value& value);

}  // namespace fuseplan::language
