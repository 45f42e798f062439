#pragma once

#include <doctest/doctest.h>

#include "inspect/example.hpp"
#include "runtime/files.hpp"
#include "tests/placed_tensor.hpp"

namespace fuseplan::testing {

/// The value, or a failed test with the error's words.
template <class T>
T must(Result<T> result) {
  REQUIRE_MESSAGE(result.has_value(), (result ? std::string() : result.error().message));
  if constexpr (!std::is_void_v<T>) return std::move(result).value();
}

[[nodiscard]] Target target_of(std::string_view architecture = "sm_90");

/// The simplified graph of a description's only fusion.
[[nodiscard]] Graph fusion_of(std::string_view text);
/// The same for a fusion in the examples folder.
[[nodiscard]] Graph example_graph(std::string_view file, std::string_view fusion);

/// The variant for aligned, contiguous tensors of these sizes.
[[nodiscard]] Plan plan_of(const Graph& graph, const Dims& dims, const Target& target = target_of());

[[nodiscard]] HostTensor tensor_of(DType dtype, Extents shape, const std::vector<double>& values);

/// Runs on the test device, and through the evaluator.
[[nodiscard]] HostTensors run(const Graph& graph, const HostTensors& tensors, const Arguments& numbers = {},
                              const Target& target = target_of(), bool general = false);
[[nodiscard]] HostTensors evaluated(const Graph& graph, const HostTensors& tensors, const Arguments& numbers = {});

/// How kernels differ from the evaluator on random tensors of these sizes; empty if only by rounding.
[[nodiscard]] std::string difference_at(const Graph& graph, const Dims& dims, const Target& target = target_of(),
                                        bool general = false);

}  // namespace fuseplan::testing
