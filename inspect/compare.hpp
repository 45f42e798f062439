#pragma once

#include <fuseplan/tensor.hpp>
#include <optional>

namespace fuseplan {

/// The first difference between kernels' outputs and the evaluator's that rounding does not explain, in words.
///
/// Integers and bools must be equal. A float may differ by `tolerance` times the sum of its own magnitude and the mean
/// magnitude of its tensor (by 1e-7 times that in f64), and a narrow one by one step more.
[[nodiscard]] std::optional<std::string> first_difference(const HostTensors& got, const HostTensors& wanted,
                                                          double tolerance = 2e-5);

}  // namespace fuseplan
