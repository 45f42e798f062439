#pragma once

#include <functional>

#include "tests/simulator/test_device.hpp"

namespace fuseplan::testing {

/// The parameters of each of the workbench's kernels, which set `out[b]` in block `b`.
struct Arguments {
  CUdeviceptr out = 0;
  CUdeviceptr in = 0;
  unsigned number = 0;
};

using Words = std::vector<unsigned>;

/// The simulator with a few small kernels, for tests of the driver's calls: `store` gives `number`, `add` gives
/// `in[b] + number`, and `paired` is `store` in clusters of two. It destroys what it makes.
class Workbench : public TestDevice {
 public:
  Workbench();
  ~Workbench();
  Workbench(const Workbench&) = delete;
  Workbench& operator=(const Workbench&) = delete;

  /// A context, which is not made current.
  CUcontext new_context(CUdevice gpu);
  CUstream new_stream(unsigned flags = CU_STREAM_NON_BLOCKING);
  CUmemoryPool new_pool(CUdevice gpu = 0);
  CUgraphExec instantiate(CUgraph graph, unsigned flags = 0);
  /// The graph of what `enqueue` gives to `stream`.
  CUgraph capture(CUstream stream, const std::function<void()>& enqueue);

  /// Launches `blocks` blocks of one thread. A fault is not cleared.
  [[nodiscard]] CUresult launch(const char* name, Arguments arguments, CUstream stream = nullptr,
                                unsigned blocks = 1) const;
  [[nodiscard]] CUresult launch(CUfunction function, Arguments arguments, CUstream stream, unsigned blocks = 1) const;

  [[nodiscard]] Words words(CUdeviceptr address, std::size_t count = 1) const {
    return download<unsigned>(address, count);
  }

  /// Checks that `status` is an error whose message holds each of `parts`.
  void refused(CUresult status, std::initializer_list<std::string_view> parts) const {
    check_mentions(message_of(status), parts);
  }

  const Driver& cuda = driver();

 private:
  std::vector<std::function<void()>> cleanups_;
};

[[nodiscard]] CUmemPoolProps pool_on(CUdevice gpu);

}  // namespace fuseplan::testing
