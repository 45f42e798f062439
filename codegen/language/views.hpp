#pragma once

#include "codegen/language/builder.hpp"

/// Operations that only change how a tensor is indexed. Axes are already counted from 0 and in range.
namespace fuseplan::language {

using Axes = std::vector<std::int32_t>;

/// A part of a tensor, in some order of axes.
struct Region {
  std::vector<AxisMap> axes;
  Shape shape;

  static Region whole(const Shape& shape);
  [[nodiscard]] bool is_whole(const Shape& of) const { return shape == of && axes == whole(of).axes; }
};

/// `start:stop:step`
struct Slice {
  std::optional<DimExpr> start, stop;
  std::int64_t step = 1;
};

/// What stands between two commas of a subscript.
using IndexItem = std::variant<DimExpr, Slice, None, Ellipsis>;

/// The part of an axis of `size` that `slice` takes, by Python's rules: a region of rank 1.
[[nodiscard]] Region slice_axis(const Builder& builder, const DimExpr& size, const Slice& slice);
/// The part of a tensor of `shape` that a subscript takes.
[[nodiscard]] Result<Region> index_region(Builder& builder, const Shape& shape, std::span<const IndexItem> items);

/// `node` as a view of `x`: of its type, and tied to the parameter that `x` is tied to.
[[nodiscard]] Tensor viewing(const Tensor& x, NodeId node);
Tensor view(Builder& builder, const Tensor& x, Region region);

Tensor transpose(Builder& builder, const Tensor& x, const Axes& order);
Tensor flip(Builder& builder, const Tensor& x, const Axes& axes);
/// `x` with `count` axes of size 1 before `axis`.
Tensor insert_axes(Builder& builder, const Tensor& x, int axis, int count);
/// `x` at index 0 of `axes`.
Tensor drop_axes(Builder& builder, const Tensor& x, const Axes& axes);

/// One of the sizes may be the constant -1.
[[nodiscard]] Result<Tensor> reshape(Builder& builder, const Tensor& x, Shape shape);
[[nodiscard]] Result<std::vector<Value>> chunk(Builder& builder, const Tensor& x, std::int64_t parts, int axis);

}  // namespace fuseplan::language
