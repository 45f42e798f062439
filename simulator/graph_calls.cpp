#include <algorithm>
#include <span>

#include "simulator/launch_rules.hpp"
#include "simulator/stream_rules.hpp"

namespace fuseplan::simulator {
namespace {

Fault no_such_graph() { return no_such("graph", CUDA_ERROR_INVALID_VALUE); }
Fault no_such_executable() { return no_such("executable graph", CUDA_ERROR_INVALID_VALUE); }

Refusal create_graph(State& state, CUgraph* handle, unsigned flags) {
  if (flags != 0) return invalid("cuGraphCreate takes no flags");
  return give_new(state, handle, state.graphs, Graph{});
}

Refusal destroy_graph(State& state, CUgraph handle) {
  if (state.graphs.erase(handle) == 0) return no_such_graph();
  return std::nullopt;
}

Refusal read_node(State& state, const CUDA_KERNEL_NODE_PARAMS* given, RunKernel& work) {
  if (given == nullptr) return invalid("the node's parameters are null");
  auto* function = reinterpret_cast<CUfunction>(given->kern);
  CUcontext context = given->ctx != nullptr ? given->ctx : current_context(state);
  if (given->func != nullptr) {
    const BoundKernel* bound = look_up(state.functions, given->func);
    if (bound == nullptr) return invalid("func is not a live CUfunction; a CUkernel goes in kern");
    function = given->func;
    context = bound->context;
  }
  const CUlaunchConfig config{given->gridDimX,  given->gridDimY,  given->gridDimZ,      given->blockDimX,
                              given->blockDimY, given->blockDimZ, given->sharedMemBytes};
  if (Refusal refusal = check_context(state, context)) return refusal;
  if (Refusal refusal = prepare_kernel(state, function, context, config, work)) return refusal;
  return take_arguments(work.launch, given->kernelParams, given->extra);
}

Refusal add_kernel_node(State& state, CUgraphNode* handle, CUgraph graph_handle, const CUgraphNode* dependencies,
                        std::size_t count, const CUDA_KERNEL_NODE_PARAMS* given) {
  Graph* graph = look_up(state.graphs, graph_handle);
  if (graph == nullptr) return no_such_graph();
  if (count != 0 && dependencies == nullptr) return invalid("the dependencies are null");
  const std::span before(dependencies, count);
  for (CUgraphNode node : before) {
    if (!graph->contains(node)) return invalid("a dependency is not a node of this graph");
    if (std::ranges::count(before, node) > 1) return invalid("a dependency is listed twice");
  }
  RunKernel work;
  if (Refusal refusal = read_node(state, given, work)) return refusal;
  return give_new(state, handle, *graph, Node{std::move(work), {before.begin(), before.end()}});
}

/// Of the nodes that are ready the newest goes first, so that a missing dependency shows.
std::vector<CUgraphNode> run_order(const Graph& graph) {
  std::map<CUgraphNode, std::size_t> awaited;
  std::map<CUgraphNode, std::vector<CUgraphNode>> dependents;
  std::set<CUgraphNode> ready;
  for (const auto& [handle, node] : graph) {
    awaited[handle] = node.dependencies.size();
    if (node.dependencies.empty()) ready.insert(handle);
    for (CUgraphNode dependency : node.dependencies) dependents[dependency].push_back(handle);
  }
  std::vector<CUgraphNode> order;
  while (!ready.empty()) {
    order.push_back(ready.extract(std::prev(ready.end())).value());
    for (CUgraphNode dependent : dependents[order.back()]) {
      if (--awaited[dependent] == 0) ready.insert(dependent);
    }
  }
  return order;
}

/// A graph keeps neither its libraries nor its contexts alive.
Refusal check_kernels(State& state, const Graph& graph) {
  for (const auto& [handle, node] : graph) {
    const auto* work = std::get_if<RunKernel>(&node.work);
    if (work == nullptr) continue;
    if (!state.kernels.contains(work->kernel)) return invalid("the library of a node's kernel was unloaded");
    if (Refusal refusal = check_context(state, work->context)) return refusal;
  }
  return std::nullopt;
}

bool has_memory_nodes(const Graph& graph) {
  return std::ranges::any_of(graph, [](const auto& entry) {
    const Work& work = entry.second.work;
    return std::holds_alternative<AllocateAt>(work) || std::holds_alternative<FreeAt>(work);
  });
}

Refusal instantiate(State& state, CUgraphExec* handle, CUgraph source, unsigned long long flags) {
  constexpr unsigned long long frees_on_launch = CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH;
  const Graph* graph = look_up(state.graphs, source);
  if (graph == nullptr) return no_such_graph();
  if ((flags & ~(frees_on_launch | CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY)) != 0) {
    return Fault{CUDA_ERROR_NOT_SUPPORTED, fmt::format("the simulator lacks the instantiation flags {:#x}", flags)};
  }
  if (Refusal refusal = check_kernels(state, *graph)) return refusal;
  const auto is_instance = [&](const auto& entry) { return entry.second.source == source; };
  if (has_memory_nodes(*graph) && std::ranges::any_of(state.executable_graphs, is_instance)) {
    return Fault{CUDA_ERROR_NOT_SUPPORTED, "a graph that allocates or frees can have only one executable graph"};
  }
  ExecutableGraph executable{source, *graph, run_order(*graph), (flags & frees_on_launch) != 0};
  if (Refusal refusal = give_new(state, handle, state.executable_graphs, std::move(executable))) return refusal;
  ++state.calls.graph_instantiations;
  return std::nullopt;
}

Refusal destroy_executable(State& state, CUgraphExec handle) {
  if (Refusal refusal = check_unsafe_call(state, "cuGraphExecDestroy")) return refusal;
  if (state.executable_graphs.erase(handle) == 0) return no_such_executable();
  return std::nullopt;
}

Refusal update_kernel_node(State& state, CUgraphExec handle, CUgraphNode node_handle,
                           const CUDA_KERNEL_NODE_PARAMS* given) {
  ExecutableGraph* executable = look_up(state.executable_graphs, handle);
  if (executable == nullptr) return no_such_executable();
  if (!state.graphs.contains(executable->source)) return invalid("the source graph was destroyed, and its nodes too");
  Node* node = look_up(executable->nodes, node_handle);
  auto* old = node != nullptr ? std::get_if<RunKernel>(&node->work) : nullptr;
  if (old == nullptr) return invalid("the node was not a kernel node of the graph when that was instantiated");
  RunKernel work;
  if (Refusal refusal = read_node(state, given, work)) return refusal;
  if (work.context != old->context) return invalid("an update cannot change a node's context");
  if (work.launch.cluster != old->launch.cluster) return invalid("an update cannot change a node's cluster shape");
  *old = std::move(work);
  ++state.calls.node_updates;
  return std::nullopt;
}

/// Deals with the allocations that an earlier launch left.
Refusal free_leftovers(State& state, const ExecutableGraph& executable) {
  for (const auto& [handle, node] : executable.nodes) {
    const auto* work = std::get_if<AllocateAt>(&node.work);
    if (work == nullptr || state.memory.find(work->address, work->bytes) == nullptr) continue;
    // One that the graph frees itself is left only by a launch that failed midway.
    if (!executable.frees_on_launch && state.graph_results.contains(work->address)) {
      return invalid(fmt::format("the allocation at {:#x} from the graph's last launch is not freed", work->address));
    }
    state.memory.release(work->address, AllocationKind::device);
  }
  return std::nullopt;
}

Refusal launch_graph(State& state, CUgraphExec handle, CUstream stream_handle) {
  const ExecutableGraph* executable = look_up(state.executable_graphs, handle);
  if (executable == nullptr) return no_such_executable();
  Stream stream;
  if (Refusal refusal = use_stream(state, stream_handle, stream)) return refusal;
  if (Refusal refusal = check_not_captured(state, stream, "cuGraphLaunch")) return refusal;
  if (Refusal refusal = check_kernels(state, executable->nodes)) return refusal;
  if (Refusal refusal = free_leftovers(state, *executable)) return refusal;
  ++state.calls.graph_launches;
  for (CUgraphNode node : executable->order) {
    if (Refusal refusal = perform(state, executable->nodes.at(node).work)) return refusal;
  }
  return std::nullopt;
}

}  // namespace

std::set<CUdeviceptr> unfreed_allocations(const Graph& graph) {
  std::set<CUdeviceptr> addresses;
  for (const auto& [handle, node] : graph) {
    if (const auto* work = std::get_if<AllocateAt>(&node.work)) addresses.insert(work->address);
    if (const auto* work = std::get_if<FreeAt>(&node.work)) addresses.erase(work->address);
  }
  return addresses;
}

void add_graph_calls(Driver& table) {
  table.graph_create = entry<create_graph, Needs::no_fault>;
  table.graph_destroy = entry<destroy_graph, Needs::initialization>;
  table.graph_add_kernel_node = entry<add_kernel_node, Needs::no_fault>;
  table.graph_instantiate = entry<instantiate>;
  table.graph_exec_kernel_node_set_params = entry<update_kernel_node, Needs::no_fault>;
  table.graph_launch = entry<launch_graph, Needs::no_fault>;
  table.graph_exec_destroy = entry<destroy_executable, Needs::initialization>;
}

}  // namespace fuseplan::simulator
