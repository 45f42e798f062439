#pragma once

#include "codegen/plan/plan.hpp"

namespace fuseplan {

/// Called after each stage with its name and a way to get its output as text.
using StageObserver = std::function<void(std::string_view stage, const std::function<std::string()>& dump)>;

/// Plans the variant of an elaborated, simplified `graph` that suits the launch with the `example` bindings, which hold
/// the addresses and strides of its tensors too. With no example, it plans the general variant.
[[nodiscard]] Result<Plan> make_plan(const Graph& graph, const Target& target, const std::optional<Bindings>& example,
                                     const StageObserver& observe = {});

/// The graph that `make_plan` partitions, whose nodes the plan's workspace buffers are named after.
[[nodiscard]] Result<Graph> partitioned_graph(const Graph& graph, const Target& target,
                                              const std::optional<Bindings>& example);

}  // namespace fuseplan
