#pragma once

#include "codegen/language/builder.hpp"

namespace fuseplan::language {

/// The shape that `a` and `b` broadcast to, with a requirement for each axis that can't be proved to.
[[nodiscard]] Result<Shape> broadcast_shapes(Builder& builder, const Shape& a, const Shape& b);

/// `node` in a shape that it is known or required to broadcast to.
NodeId expand(Builder& builder, NodeId node, const Shape& shape);
/// As `expand`, but makes the requirement.
[[nodiscard]] Result<NodeId> broadcast_to(Builder& builder, NodeId node, const Shape& shape);

/// `op` on tensors and numbers, promoted and broadcast. It gives a number if all are numbers.
[[nodiscard]] Result<Value> elementwise(Builder& builder, Op op, std::span<const Value> operands);
[[nodiscard]] Result<Value> elementwise(Builder& builder, Op op, const Value& a, const Value& b);

}  // namespace fuseplan::language
