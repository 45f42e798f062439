// The stages from a graph to a plan, in order.
#include "codegen/pipeline.hpp"

#include <algorithm>

#include "codegen/emit/kernel.hpp"
#include "codegen/graph/verify.hpp"
#include "codegen/partition/resolve_broadcasts.hpp"
#include "codegen/partition/seal_sizes.hpp"
#include "codegen/partition/split_reductions.hpp"

namespace fuseplan {
namespace {

/// A stage whose output is verified.
template <class Stage>
Result<Graph> run_graph_stage(const StageObserver& observe, std::string_view name, const Stage& stage) {
  Graph graph = run_stage(observe, name, stage);
  BOOST_OUTCOME_TRY(verify(graph, Sizes::resolved));
  return graph;
}

Result<Graph> run_graph_stages(const Graph& simplified, const Target& target, Oracle& oracle,
                               const StageObserver& observe) {
  BOOST_OUTCOME_TRY(const Graph resolved, run_graph_stage(observe, "resolve", [&] {
                      return seal_sizes(resolve_broadcasts(simplified, oracle));
                    }));
  return run_graph_stage(observe, "split", [&] { return split_reductions(resolved, target, oracle); });
}

Result<Plan> run_stages(const Graph& simplified, const Target& target, Oracle oracle, int argument_budget,
                        const StageObserver& observe) {
  BOOST_OUTCOME_TRY(const Graph graph, run_graph_stages(simplified, target, oracle, observe));
  const Partition parts = run_stage(observe, "partition", [&] { return partition(graph, oracle, argument_budget); });
  const std::vector<Launch> launches = run_stage(observe, "schedule", [&] {
    std::vector<ScheduledPiece> pieces;
    for (const Piece& piece : parts.pieces) pieces.push_back({&piece, schedule(piece, parts.buffers, target, oracle)});
    return group_launches(std::move(pieces), graph, parts.buffers, argument_budget);
  });
  return run_stage(observe, "emit", [&] {
    Plan plan{target};
    place_workspace(launches, parts.buffers, plan);
    emit_kernels(graph, parts, launches, oracle, plan);
    return plan;
  });
}

}  // namespace

Result<Graph> partitioned_graph(const Graph& graph, const Target& target, const std::optional<Bindings>& example) {
  Oracle oracle(example);
  return run_graph_stages(graph, target, oracle, {});
}

Result<Plan> make_plan(const Graph& graph, const Target& target, const std::optional<Bindings>& example,
                       const StageObserver& observe) {
  // Far below the hardware's limit, a kernel with so many tensors would run out of registers.
  constexpr int usual_budget = 2048;
  constexpr int least_budget = 16;
  BOOST_OUTCOME_TRY(verify(graph));
  int widest = 0;
  // The partitioner only estimates a kernel's arguments, so it is asked for less until the real ones fit.
  for (int budget = std::min(usual_budget, target.parameter_bytes); budget >= least_budget; budget /= 2) {
    BOOST_OUTCOME_TRY(Plan plan, run_stages(graph, target, Oracle(example), budget, observe));
    widest = 0;
    for (const Kernel& kernel : plan.kernels) widest = std::max(widest, kernel.signature.bytes);
    if (widest <= target.parameter_bytes) return plan;
  }
  return usage_error("one operation needs {} bytes of kernel arguments, but the target allows {}", widest,
                     target.parameter_bytes);
}

}  // namespace fuseplan
