#pragma once

#include "codegen/plan/launches.hpp"

namespace fuseplan {

/// Writes the CUDA of each launch, and with it the signature that this code asks for. Fills `plan.kernels`, and gives
/// the kernels' text.
[[nodiscard]] std::string emit_kernels(const Graph& graph, const Partition& partition, std::span<const Launch> launches,
                                       Oracle& oracle, Plan& plan);

/// A whole source file: a head comment with the plan's guards, the device definitions that `kernels` use, and those.
[[nodiscard]] std::string emit_source(const Graph& graph, const Plan& plan, std::string_view kernels);

}  // namespace fuseplan
