#pragma once

#include <chrono>

#include "codegen/plan/plan.hpp"

namespace fuseplan {

/// Called after each stage with its name, a way to get its output as text, and the time that it took.
using StageObserver = std::function<void(std::string_view stage, const std::function<std::string()>& dump,
                                         std::chrono::nanoseconds elapsed)>;

[[nodiscard]] inline std::string show(const Plan& plan) { return plan.source; }

/// Runs one stage. If there is an observer, it is given the stage's output and time.
template <class Stage>
auto run_stage(const StageObserver& observe, std::string_view name, const Stage& stage) {
  if (!observe) return stage();
  const auto start = std::chrono::steady_clock::now();
  auto output = stage();
  const std::chrono::nanoseconds elapsed = std::chrono::steady_clock::now() - start;
  observe(name, [&] { return show(output); }, elapsed);
  return output;
}

/// Plans the variant of an elaborated, simplified `graph` that suits the launch with the `example` bindings, which hold
/// the addresses and strides of its tensors too. With no example, it plans the general variant.
[[nodiscard]] Result<Plan> make_plan(const Graph& graph, const Target& target, const std::optional<Bindings>& example,
                                     const StageObserver& observe = {});

/// The graph that `make_plan` partitions, whose nodes the plan's workspace buffers are named after.
[[nodiscard]] Result<Graph> partitioned_graph(const Graph& graph, const Target& target,
                                              const std::optional<Bindings>& example);

}  // namespace fuseplan
