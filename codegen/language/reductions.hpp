#pragma once

#include "codegen/language/views.hpp"

namespace fuseplan::language {

/// A tensor and the axes to fold, sorted.
struct Folding {
  Tensor x;
  Axes axes;
  bool keepdims = false;
};

/// `fold`, with the language's type for it. Over an empty axis, max and min give their identity.
Tensor reduce(Builder& builder, Fold fold, const Folding& folding);
[[nodiscard]] Result<void> require_elements(Builder& builder, const Folding& folding);

[[nodiscard]] Result<Value> mean(Builder& builder, const Folding& folding);
[[nodiscard]] Result<Value> variance(Builder& builder, const Folding& folding, const Value& ddof);
Tensor cumulative_sum(Builder& builder, const Tensor& x, int axis);

/// `x` as the float functions read it.
Tensor to_floating(Builder& builder, const Tensor& x);

}  // namespace fuseplan::language
