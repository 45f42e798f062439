#pragma once

#include "codegen/language/builder.hpp"

/// Operations that move elements without computing on them: joining and gathering. Axes are already counted
/// from 0 and in range.
namespace fuseplan::language {

struct Padding {
  DimExpr before, after;
};

/// There is at least one part, and all have one rank, one type and nodes of one type.
[[nodiscard]] Result<Tensor> concat(Builder& builder, std::span<const Tensor> parts, int axis);
[[nodiscard]] Result<Tensor> pad(Builder& builder, const Tensor& x, std::span<const Padding> widths,
                                 const Value& value);

/// `fill` is None, a number, or a tensor of rank 0.
[[nodiscard]] Result<Tensor> take(Builder& builder, const Tensor& x, const Tensor& ids, int axis, const Value& fill);
[[nodiscard]] Result<Tensor> take_along_axis(Builder& builder, const Tensor& x, const Tensor& ids, int axis,
                                             const Value& fill);

/// Refuses a tensor that can't be an index.
[[nodiscard]] Result<void> check_ids(const Builder& builder, const Tensor& ids);

}  // namespace fuseplan::language
