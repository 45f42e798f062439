#include <doctest/doctest.h>

#include <map>
#include <thread>

#include "tests/simulator/workbench.hpp"

namespace fuseplan::testing {
namespace {

constexpr CUstreamCaptureMode global = CU_STREAM_CAPTURE_MODE_GLOBAL;
constexpr CUstreamCaptureMode local = CU_STREAM_CAPTURE_MODE_THREAD_LOCAL;
constexpr CUstreamCaptureMode relaxed = CU_STREAM_CAPTURE_MODE_RELAXED;

struct CaptureBench : Workbench {
  [[nodiscard]] CUstreamCaptureStatus status_of(CUstream asked) const {
    CUstreamCaptureStatus status{};
    require(cuda.stream_is_capturing(asked, &status));
    return status;
  }

  /// Ends a capture and drops its graph.
  CUresult end(CUstream captured) const {
    CUgraph graph = nullptr;
    const CUresult status = cuda.stream_end_capture(captured, &graph);
    CHECK((graph != nullptr) == (status == CUDA_SUCCESS));
    return status == CUDA_SUCCESS ? cuda.graph_destroy(graph) : status;
  }

  /// Whether a thread in `mode` may free memory.
  [[nodiscard]] bool may_free(CUstreamCaptureMode mode) const {
    require(cuda.thread_exchange_stream_capture_mode(&mode));
    const CUresult status = cuda.mem_free(0);
    require(cuda.thread_exchange_stream_capture_mode(&mode));
    return status == CUDA_SUCCESS;
  }

  CUstream stream = new_stream();
  CUmemoryPool pool = new_pool();
  CUdeviceptr out = zeros(8);
  CUdeviceptr scratch = 0;
};

TEST_CASE_FIXTURE(CaptureBench, "captured work runs in order at each launch of its graph, and not before") {
  CUgraph graph = capture(stream, [&] {
    CHECK(status_of(stream) == CU_STREAM_CAPTURE_STATUS_ACTIVE);
    require(cuda.mem_alloc_from_pool_async(&scratch, 4, pool, stream));
    require(cuda.memset_d8_async(scratch, 0, 4, stream));
    require(cuda.memset_d8_async(scratch, 3, 1, stream));
    require(launch("add", {out + 4, scratch, 1}, stream));
    require(cuda.memcpy_dtod_async(scratch, out, 4, stream));
    require(launch("add", {out, scratch, 10}, stream));
    require(cuda.mem_free_async(scratch, stream));
  });
  CHECK(status_of(stream) == CU_STREAM_CAPTURE_STATUS_NONE);
  CUgraphExec executable = instantiate(graph);
  CHECK(words(out, 2) == Words{0, 0});
  require(cuda.graph_launch(executable, stream));
  require(cuda.graph_launch(executable, stream));
  CHECK(words(out, 2) == Words{20, 4});
  refused(cuda.memset_d8(scratch, 0, 4), {"not inside one allocation"});
  CUgraphExec second = nullptr;
  refused(cuda.graph_instantiate(&second, graph, 0), {"only one executable graph"});
}

TEST_CASE_FIXTURE(CaptureBench, "a graph's allocation lasts until it is freed, and starts uninitialized each time") {
  CUgraph graph = capture(stream, [&] { require(cuda.mem_alloc_from_pool_async(&scratch, 4, pool, stream)); });
  CUgraphExec executable = instantiate(graph);
  require(cuda.graph_launch(executable, stream));
  refused(cuda.graph_launch(executable, stream), {"last launch is not freed"});
  require(
      cuda.graph_launch(instantiate(capture(stream, [&] { require(cuda.mem_free_async(scratch, stream)); })), stream));
  require(cuda.graph_launch(executable, stream));
  require(launch("store", {scratch}));
  require(cuda.graph_exec_destroy(executable));
  require(cuda.graph_launch(instantiate(graph, CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH), stream));
  refused(launch("add", {out, scratch}), {"uninitialized read"});
  cuda.mem_free(scratch);
}

TEST_CASE_FIXTURE(CaptureBench, "a capture needs a stream that is not the legacy one, and ends once, on its thread") {
  refused(cuda.stream_begin_capture(nullptr, global), {"legacy stream cannot be captured"});
  refused(end(stream), {"not being captured"});
  require(cuda.stream_begin_capture(CU_STREAM_PER_THREAD, global));
  CHECK(end(CU_STREAM_PER_THREAD) == CUDA_SUCCESS);
  require(cuda.stream_begin_capture(stream, relaxed));
  refused(cuda.stream_begin_capture(stream, relaxed), {"already being captured"});
  std::thread([&] { CHECK(end(stream) == CUDA_SUCCESS); }).join();
  require(cuda.stream_begin_capture(stream, local));
  std::thread([&] { CHECK(end(stream) == CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD); }).join();
}

TEST_CASE_FIXTURE(CaptureBench, "an unsafe call fails and invalidates the capture") {
  void* host = nullptr;
  unsigned word = 0;
  CUstream other = new_stream();
  const std::map<std::string_view, std::function<CUresult()>> calls{
      {"cuMemAlloc", [&] { return cuda.mem_alloc(&scratch, 4); }},
      {"cuMemFree", [&] { return cuda.mem_free(out); }},
      {"cuMemHostAlloc", [&] { return cuda.mem_host_alloc(&host, 4, 0); }},
      {"cuMemcpyHtoD", [&] { return cuda.memcpy_htod(out, &word, 4); }},
      {"cuMemcpyDtoH", [&] { return cuda.memcpy_dtoh(&word, out, 4); }},
      {"cuMemAllocFromPoolAsync", [&] { return cuda.mem_alloc_from_pool_async(&scratch, 4, pool, other); }},
      {"cuStreamSynchronize", [&] { return cuda.stream_synchronize(other); }},
  };
  for (const auto& [name, call] : calls) {
    require(cuda.stream_begin_capture(stream, global));
    refused(call(), {"CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED", name});
    CHECK(status_of(stream) == CU_STREAM_CAPTURE_STATUS_INVALIDATED);
    refused(launch("store", {out}, stream), {"CUDA_ERROR_STREAM_CAPTURE_INVALIDATED", name});
    CHECK(end(stream) == CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
  }
  CHECK(launch("store", {out}, stream) == CUDA_SUCCESS);
}

TEST_CASE_FIXTURE(CaptureBench, "the modes of the capture and of the calling thread say whether a call is unsafe") {
  CUcontext context = nullptr;
  require(cuda.ctx_get_current(&context));
  for (const CUstreamCaptureMode capture_mode : {global, local, relaxed}) {
    for (const CUstreamCaptureMode thread_mode : {global, local, relaxed}) {
      require(cuda.stream_begin_capture(stream, capture_mode));
      const bool allowed_here = capture_mode == relaxed || thread_mode == relaxed;
      std::thread([&] {
        require(cuda.ctx_set_current(context));
        CHECK(may_free(thread_mode) == (capture_mode != global || thread_mode != global));
      }).join();
      CHECK(may_free(thread_mode) == allowed_here);
      CHECK((end(stream) == CUDA_SUCCESS) == allowed_here);
    }
  }
}

TEST_CASE_FIXTURE(CaptureBench, "what conflicts with a capture is refused even in relaxed mode") {
  CUgraphExec executable = instantiate(capture(stream, [] {}));
  CUevent event = nullptr;
  require(cuda.event_create(&event, 0));
  const std::map<std::string_view, std::function<CUresult()>> calls{
      {"cuStreamSynchronize", [&] { return cuda.stream_synchronize(stream); }},
      {"cuCtxSynchronize", [&] { return cuda.ctx_synchronize(); }},
      {"cuGraphLaunch", [&] { return cuda.graph_launch(executable, stream); }},
      {"captured event", [&] { return cuda.event_synchronize(event); }},
      {"no unfreed allocation of a graph", [&] { return cuda.mem_free_async(out, stream); }},
      {"the grid is (0, 1, 1)", [&] { return launch("store", {out}, stream, 0); }},
  };
  for (const auto& [cause, call] : calls) {
    require(cuda.stream_begin_capture(stream, relaxed));
    require(cuda.event_record(event, stream));
    refused(call(), {cause});
    refused(end(stream), {"CUDA_ERROR_STREAM_CAPTURE_INVALIDATED", cause});
  }
  require(cuda.event_destroy(event));
}

TEST_CASE_FIXTURE(CaptureBench, "the legacy stream is unusable beside a captured stream only if that one blocks") {
  capture(stream, [&] { require(launch("store", {out, 0, 1})); });
  CHECK(words(out) == Words{1});

  CUstream blocking = new_stream(CU_STREAM_DEFAULT);
  CUstreamCaptureStatus status{};
  require(cuda.stream_begin_capture(blocking, relaxed));
  CHECK(cuda.stream_is_capturing(nullptr, &status) == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
  CHECK(status_of(blocking) == CU_STREAM_CAPTURE_STATUS_ACTIVE);
  CHECK(launch("store", {out}) == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
  CHECK(cuda.memset_d8(out, 0, 4) == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
  refused(end(blocking), {"the legacy stream was used"});
}

}  // namespace
}  // namespace fuseplan::testing
