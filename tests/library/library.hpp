#pragma once

#include <filesystem>
#include <fuseplan/fuseplan.hpp>

#include "runtime/device_state.hpp"
#include "simulator/simulator.hpp"
#include "tests/fusions.hpp"

namespace fuseplan::testing {

using Values = std::vector<double>;

/// A folder that is removed with this.
struct Scratch {
  Scratch() {
    std::string pattern = (std::filesystem::temp_directory_path() / "fuseplan-test-XXXXXX").string();
    REQUIRE(mkdtemp(pattern.data()) != nullptr);
    path = pattern;
  }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() { std::filesystem::remove_all(path); }

  std::filesystem::path path;
};

/// The tests share a cache in memory, so that each variant is compiled once.
inline Executable compiled(const Fusion& fusion, const Device& device) {
  static const Cache cache({});
  return {fusion, device, {.cache = cache}};
}

inline Executable compiled(std::string text, const Device& device) {
  return compiled(must(Fusion::parse(std::move(text))), device);
}

/// `values` are repeated to fill it.
inline DeviceTensor floats(const Device& device, const Extents& shape, const Values& values) {
  return must(device.upload(tensor_of(DType::f32, shape, values)));
}

inline Values read(const Device& device, const TensorView& tensor) {
  must(device.synchronize());
  return must(device.download(tensor)).values();
}

template <class T>
std::string refusal(const Result<T>& result) {
  return result ? "no error" : result.error().message;
}

/// A stream of the device's that does not wait for the default one.
inline std::shared_ptr<CUstream_st> new_stream(const Device& device) {
  const InContext scope(device.state());
  CUstream stream = nullptr;
  REQUIRE(device.state().driver.stream_create(&stream, CU_STREAM_NON_BLOCKING) == CUDA_SUCCESS);
  return {stream, [device](CUstream made) {
            const InContext again(device.state());
            device.state().driver.stream_destroy(made);
          }};
}

/// What `work` launches on `stream`, as a graph of the caller's own, which each call of the answer launches.
template <class Work>
std::function<void()> capture(const Device& device, Stream stream, Work work) {
  const Driver& driver = device.state().driver;
  const InContext scope(device.state());
  CUgraph graph = nullptr;
  CUgraphExec made = nullptr;
  REQUIRE(driver.stream_begin_capture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL) == CUDA_SUCCESS);
  work();
  REQUIRE(driver.stream_end_capture(stream, &graph) == CUDA_SUCCESS);
  REQUIRE(driver.graph_instantiate(&made, graph, 0) == CUDA_SUCCESS);
  driver.graph_destroy(graph);
  return [device, stream, executable = std::shared_ptr<CUgraphExec_st>(made, driver.graph_exec_destroy)] {
    const InContext again(device.state());
    must(check(device.state().driver, device.state().driver.graph_launch(executable.get(), stream), "replaying"));
  };
}

inline constexpr const char* axpy =
    "def axpy(x: f32[N], y: f32[N], a: float = 2):\n    out = a * x + y\n    return out";
/// At 100,000 elements it takes several kernels and a workspace.
inline constexpr const char* share_of_total =
    "def share_of_total(x: f32[N, 1]):\n    y = x / sum(sum(x, 0))\n    return y";

}  // namespace fuseplan::testing
