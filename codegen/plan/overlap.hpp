#pragma once

#include <fuseplan/tensor.hpp>

namespace fuseplan {

/// Whether two tensors, both with strides, have a byte in common. Interleaved views, such as the halves of each row,
/// don't. A pair too tangled to settle quickly counts as overlapping.
[[nodiscard]] bool overlap(const TensorView& a, const TensorView& b);

/// Whether two elements of one tensor are at the same address.
[[nodiscard]] bool overlaps_itself(const TensorView& tensor);

}  // namespace fuseplan
