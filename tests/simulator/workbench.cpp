#include "tests/simulator/workbench.hpp"

namespace fuseplan::testing {

Workbench::Workbench() : TestDevice(simulator::driver()) {
  load(R"(
    KERNEL store(u32* out, const u32* in, u32 number) { out[blockIdx.x] = number; }
    KERNEL add(u32* out, const u32* in, u32 number) { out[blockIdx.x] = in[blockIdx.x] + number; }
    KERNEL __cluster_dims__(2, 1, 1) paired(u32* out, const u32* in, u32 number) { out[blockIdx.x] = number; }
  )");
}

Workbench::~Workbench() {
  simulator::reset();
  for (; !cleanups_.empty(); cleanups_.pop_back()) cleanups_.back()();
}

CUcontext Workbench::new_context(CUdevice gpu) {
  CUcontext context = nullptr;
  require(cuda.ctx_create(&context, nullptr, 0, 0, gpu));
  require(cuda.ctx_pop_current(nullptr));
  cleanups_.emplace_back([this, context] { cuda.ctx_destroy(context); });
  return context;
}

CUstream Workbench::new_stream(unsigned flags) {
  CUstream stream = nullptr;
  require(cuda.stream_create(&stream, flags));
  cleanups_.emplace_back([this, stream] { cuda.stream_destroy(stream); });
  return stream;
}

CUmemoryPool Workbench::new_pool(CUdevice gpu) {
  CUmemoryPool pool = nullptr;
  const CUmemPoolProps properties = pool_on(gpu);
  require(cuda.mem_pool_create(&pool, &properties));
  cleanups_.emplace_back([this, pool] { cuda.mem_pool_destroy(pool); });
  return pool;
}

CUgraphExec Workbench::instantiate(CUgraph graph, unsigned flags) {
  CUgraphExec executable = nullptr;
  require(cuda.graph_instantiate(&executable, graph, flags));
  cleanups_.emplace_back([this, executable] { cuda.graph_exec_destroy(executable); });
  return executable;
}

CUgraph Workbench::capture(CUstream stream, const std::function<void()>& enqueue) {
  CUgraph graph = nullptr;
  require(cuda.stream_begin_capture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
  enqueue();
  require(cuda.stream_end_capture(stream, &graph));
  cleanups_.emplace_back([this, graph] { cuda.graph_destroy(graph); });
  return graph;
}

CUresult Workbench::launch(const char* name, Arguments arguments, CUstream stream, unsigned blocks) const {
  return launch(reinterpret_cast<CUfunction>(kernel(name)), arguments, stream, blocks);
}

CUresult Workbench::launch(CUfunction function, Arguments arguments, CUstream stream, unsigned blocks) const {
  std::array<void*, 3> pointers{&arguments.out, &arguments.in, &arguments.number};
  const CUlaunchConfig config{blocks, 1, 1, 1, 1, 1, 0, stream};
  return cuda.launch_kernel_ex(&config, function, pointers.data(), nullptr);
}

CUmemPoolProps pool_on(CUdevice gpu) {
  return {.allocType = CU_MEM_ALLOCATION_TYPE_PINNED, .location = {CU_MEM_LOCATION_TYPE_DEVICE, gpu}};
}

}  // namespace fuseplan::testing
