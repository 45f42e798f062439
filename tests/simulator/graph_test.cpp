#include <doctest/doctest.h>

#include <utility>

#include "tests/simulator/workbench.hpp"

namespace fuseplan::testing {
namespace {

struct GraphBench : Workbench {
  GraphBench() { require(cuda.graph_create(&graph, 0)); }
  ~GraphBench() { cuda.graph_destroy(graph); }

  /// Each call overwrites the buffer that the last one's result points to.
  CUDA_KERNEL_NODE_PARAMS node_of(const char* name, Arguments arguments, unsigned blocks = 1) {
    buffer = arguments;
    return {nullptr, blocks, 1, 1, 1, 1, 1, 0, nullptr, extra.data(), kernel(name)};
  }

  CUresult try_add(const CUDA_KERNEL_NODE_PARAMS& given, const std::vector<CUgraphNode>& after = {}) {
    return cuda.graph_add_kernel_node(&added, graph, after.data(), after.size(), &given);
  }

  CUgraphNode add(const CUDA_KERNEL_NODE_PARAMS& given, const std::vector<CUgraphNode>& after = {}) {
    require(try_add(given, after));
    return added;
  }

  CUresult update(CUgraphExec executable, CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS& given) const {
    return cuda.graph_exec_kernel_node_set_params(executable, node, &given);
  }

  Words replay(CUgraphExec executable) const {
    require(cuda.graph_launch(executable, nullptr));
    return words(out, 2);
  }

  CUgraph graph = nullptr;
  CUgraphNode added = nullptr;
  CUdeviceptr out = zeros(8);
  Arguments buffer;
  std::size_t buffer_bytes = 20;
  std::array<void*, 5> extra{CU_LAUNCH_PARAM_BUFFER_POINTER, &buffer, CU_LAUNCH_PARAM_BUFFER_SIZE, &buffer_bytes,
                             CU_LAUNCH_PARAM_END};
};

TEST_CASE_FIXTURE(GraphBench, "a node copies its arguments, in either form, and runs at each launch") {
  CUgraphNode first = add(node_of("add", {out, out, 1}));
  CUDA_KERNEL_NODE_PARAMS second = node_of("add", {out + 4, out, 10});
  std::array<void*, 3> pointers{&buffer.out, &buffer.in, &buffer.number};
  second.extra = nullptr;
  second.kernelParams = pointers.data();
  require(cuda.kernel_get_function(&second.func, std::exchange(second.kern, nullptr)));
  add(second, {first});
  buffer = {};
  CUgraphExec executable = instantiate(graph);
  CHECK(words(out, 2) == Words{0, 0});
  CHECK(replay(executable) == Words{1, 11});
  CHECK(replay(executable) == Words{2, 12});
}

TEST_CASE_FIXTURE(GraphBench, "nodes with no dependency do not run in the order of their adding") {
  add(node_of("store", {out, 0, 1}));
  add(node_of("add", {out + 4, out, 10}));
  CHECK(replay(instantiate(graph)) == Words{1, 10});
}

TEST_CASE_FIXTURE(GraphBench, "an update changes arguments, grid and kernel, for one executable graph") {
  CUgraphNode node = add(node_of("store", {out, 0, 1}));
  const auto before = simulator::live_counts().executable_graphs;
  CUgraphExec executable = instantiate(graph);
  CHECK(replay(executable) == Words{1, 0});
  require(update(executable, node, node_of("add", {out, out, 5}, 2)));
  buffer = {};
  CHECK(words(out, 2) == Words{1, 0});
  CHECK(replay(executable) == Words{6, 5});
  CHECK(replay(instantiate(graph)) == Words{1, 5});

  require(launch("store", {out}));
  const simulator::CallCounts counts = simulator::call_counts();
  CHECK(counts.graph_instantiations == 2);
  CHECK(counts.node_updates == 1);
  CHECK(counts.graph_launches == 3);
  CHECK(counts.kernel_launches == 1);
  require(cuda.graph_exec_destroy(executable));
  CHECK(simulator::live_counts().executable_graphs == before + 1);
  refused(cuda.graph_launch(executable, nullptr), {"executable graph is not a live one"});
}

TEST_CASE_FIXTURE(GraphBench, "an update keeps the cluster and context, and needs a grid and the source graph") {
  CUgraphNode node = add(node_of("paired", {out, 0, 1}, 2));
  CUgraphExec executable = instantiate(graph);
  require(update(executable, node, node_of("paired", {out, 0, 2}, 2)));
  refused(update(executable, node, node_of("store", {out}, 2)), {"cannot change a node's cluster"});
  refused(update(executable, node, node_of("paired", {out}, 0)), {"the grid is (0, 1, 1)"});
  CUDA_KERNEL_NODE_PARAMS moved = node_of("paired", {out}, 2);
  moved.ctx = new_context(0);
  refused(update(executable, node, moved), {"cannot change a node's context"});
  CUgraphNode late = add(node_of("store", {out}));
  refused(update(executable, late, node_of("store", {out})), {"when that was instantiated"});
  require(cuda.graph_destroy(graph));
  refused(update(executable, node, node_of("paired", {out}, 2)), {"source graph was destroyed"});
  CHECK(replay(executable) == Words{2, 2});
}

TEST_CASE_FIXTURE(GraphBench, "a node is refused for an empty grid, a CUkernel as func, or bad dependencies") {
  refused(try_add(node_of("store", {out}, 0)), {"the grid is (0, 1, 1)"});
  CUDA_KERNEL_NODE_PARAMS miscast = node_of("store", {out});
  miscast.func = reinterpret_cast<CUfunction>(miscast.kern);
  refused(try_add(miscast), {"a CUkernel goes in kern"});
  CUgraphNode node = add(node_of("store", {out}));
  refused(try_add(node_of("store", {out}), {node, node}), {"listed twice"});
  refused(try_add(node_of("store", {out}), {nullptr}), {"not a node of this graph"});
}

TEST_CASE_FIXTURE(GraphBench, "a node runs in its own context, and not once that is destroyed") {
  simulator::set_device_model({.gpus = 2});
  CUcontext context = new_context(1);
  require(cuda.ctx_push_current(context));
  const CUdeviceptr far = allocate(4);
  require(cuda.ctx_pop_current(nullptr));
  CUDA_KERNEL_NODE_PARAMS node = node_of("store", {far, 0, 3});
  node.ctx = context;
  add(node);
  CUgraphExec executable = instantiate(graph);
  require(cuda.graph_launch(executable, nullptr));
  CHECK(words(far) == Words{3});
  require(cuda.ctx_destroy(context));
  refused(cuda.graph_launch(executable, nullptr), {"the context was destroyed"});
}

TEST_CASE_FIXTURE(GraphBench, "a graph cannot be launched once its library is unloaded") {
  const char* ptx = ".version 8.0\n.target sm_80\n.address_size 64\n.entry k() { ret; }";
  CUlibrary library = nullptr;
  CUDA_KERNEL_NODE_PARAMS node{nullptr, 1, 1, 1, 1, 1, 1};
  require(cuda.library_load_data(&library, ptx, nullptr, nullptr, 0, nullptr, nullptr, 0));
  require(cuda.library_get_kernel(&node.kern, library, "k"));
  add(node);
  CUgraphExec executable = instantiate(graph);
  require(cuda.graph_launch(executable, nullptr));
  require(cuda.library_unload(library));
  load_ptx(ptx);
  CHECK(kernel("k") != node.kern);
  refused(cuda.graph_launch(executable, nullptr), {"library of a node's kernel was unloaded"});
}

}  // namespace
}  // namespace fuseplan::testing
