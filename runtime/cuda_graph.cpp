#include "runtime/cuda_graph.hpp"

namespace fuseplan {
namespace {

/// One kernel of a launch.
struct Step {
  const BoundLaunch& owner;
  std::size_t kernel;

  [[nodiscard]] const KernelEntry& entry() const { return owner.variant->program().kernels[kernel]; }
  [[nodiscard]] CUfunction function() const { return owner.variant->functions[kernel]; }
  [[nodiscard]] const KernelLaunch& launch() const { return owner.packed.kernels[kernel]; }
  [[nodiscard]] std::span<const std::byte> arguments() const {
    return std::span(owner.packed.arguments).subspan(entry().offset, entry().bytes);
  }

  template <class Node>
  void copy_to(Node& node) const {
    node.function = function();
    node.cluster = entry().cluster;
    node.launch = launch();
    node.arguments.assign(arguments().begin(), arguments().end());
  }
};

/// Whether `visit` is true of each kernel that has blocks.
template <class Visit>
bool all_steps(std::span<const BoundLaunch> launches, Visit visit) {
  for (const BoundLaunch& launch : launches) {
    for (std::size_t kernel = 0; kernel < launch.packed.kernels.size(); ++kernel) {
      if (!launch.packed.kernels[kernel].empty() && !visit(Step{launch, kernel})) return false;
    }
  }
  return true;
}

}  // namespace

bool CudaGraph::update(std::span<const BoundLaunch> launches, GraphCounts& counts) {
  auto next = nodes_.begin();
  const bool updated = all_steps(launches, [&](const Step& step) {
    if (next == nodes_.end()) return false;
    Node& node = *next++;
    if (node.function == step.function() && node.launch == step.launch() &&
        std::memcmp(node.arguments.data(), step.arguments().data(), node.arguments.size()) == 0)
      return true;
    if (node.cluster != step.entry().cluster) return false;
    DriverLaunch launch(*step.owner.variant, step.owner.packed, step.kernel);
    const CUDA_KERNEL_NODE_PARAMS parameters = launch.node();
    if (driver_.graph_exec_kernel_node_set_params(executable_.get(), node.handle, &parameters) != CUDA_SUCCESS)
      return false;
    step.copy_to(node);
    ++counts.node_updates;
    return true;
  });
  return updated && next == nodes_.end();
}

Result<void> CudaGraph::instantiate(std::span<const BoundLaunch> launches) {
  executable_.reset();
  nodes_.clear();
  CUgraph graph = nullptr;
  BOOST_OUTCOME_TRY(check(driver_, driver_.graph_create(&graph, 0), "making a CUDA graph"));
  graph_ = {graph, driver_.graph_destroy};
  std::vector<Node> nodes;
  CUresult status = CUDA_SUCCESS;
  all_steps(launches, [&](const Step& step) {
    DriverLaunch launch(*step.owner.variant, step.owner.packed, step.kernel);
    const CUDA_KERNEL_NODE_PARAMS parameters = launch.node();
    Node node;
    status = driver_.graph_add_kernel_node(&node.handle, graph, nodes.empty() ? nullptr : &nodes.back().handle,
                                           nodes.empty() ? 0 : 1, &parameters);
    step.copy_to(nodes.emplace_back(std::move(node)));
    return status == CUDA_SUCCESS;
  });
  BOOST_OUTCOME_TRY(check(driver_, status, "adding a kernel to a CUDA graph"));
  if (nodes.empty()) return success();
  CUgraphExec executable = nullptr;
  BOOST_OUTCOME_TRY(check(driver_, driver_.graph_instantiate(&executable, graph, 0), "instantiating a CUDA graph"));
  executable_ = {executable, [&device = device_](CUgraphExec made) {
                   const BesideCapture scope(device);
                   device.driver.graph_exec_destroy(made);
                 }};
  nodes_ = std::move(nodes);
  return success();
}

Result<void> CudaGraph::follow(std::span<const BoundLaunch> launches, GraphCounts& counts) {
  if (update(launches, counts)) return success();
  ++counts.instantiations;
  return instantiate(launches);
}

Result<void> CudaGraph::launch(Stream stream) const {
  if (nodes_.empty()) return success();
  return check(driver_, driver_.graph_launch(executable_.get(), stream), "launching a CUDA graph");
}

}  // namespace fuseplan
