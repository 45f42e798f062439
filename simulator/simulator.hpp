#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "driver/driver.hpp"

/// GPUs on the CPU, one set for the process, which run PTX a warp at a time. See docs/simulator.md.
namespace fuseplan::simulator {

/// What each GPU reports and enforces. The default is one H100.
struct DeviceModel {
  int compute_capability = 90;
  int multiprocessors = 132;
  int shared_bytes_per_block = 227 * 1024;  ///< With the opt-in, static and dynamic together.
  int shared_bytes_per_multiprocessor = 228 * 1024;
  int l2_bytes = 50 * 1024 * 1024;
  int largest_cluster = 16;
  int parameter_bytes = 32764;
  bool memory_pools = true;
  int gpus = 1;
};

/// Blocks by linear index, x + grid.x * (y + grid.y * z).
struct BlockRange {
  std::uint64_t first = 0;
  std::uint64_t count = 0;
};

struct Options {
  bool check_races = true;
  bool check_uninitialized = true;
  std::uint64_t shuffle_seed = 0;  ///< 0 runs blocks and warps in order; any other seed shuffles both.
  bool count = false;              ///< Gather counters, for `take_counters`.

  /// If not empty, only these blocks run. Each range is cut to the grid and rounded out to whole clusters, and no
  /// block runs twice. What the other blocks would have written stays as it was, uninitialized included.
  std::vector<BlockRange> blocks;
};

/// Bytes by the width of one thread's access: index 0 to 4 for 1, 2, 4, 8 and 16 (or more) bytes.
using BytesByWidth = std::array<std::uint64_t, 5>;

/// The traffic of one range of blocks to one allocation. A sector is 32 bytes.
struct AllocationCounters {
  CUdeviceptr base = 0;
  std::uint64_t size = 0;
  std::uint64_t sectors_read = 0;     ///< Distinct within the range.
  std::uint64_t sectors_reread = 0;   ///< Times that a block read a sector which it had read before its last barrier.
  std::uint64_t sectors_written = 0;  ///< Distinct within the range.
  BytesByWidth bytes_loaded{};
  BytesByWidth bytes_stored{};
};

struct RangeCounters {
  BlockRange blocks;  ///< As it ran, so `count` is the number of blocks run.
  std::uint64_t thread_instructions = 0;
  std::uint64_t warp_instructions = 0;
  std::uint64_t bank_conflicts = 0;  ///< Passes through shared memory beyond those that the accesses' widths need.
  std::uint64_t local_bytes = 0;     ///< Loaded from and stored to local memory.
  std::vector<AllocationCounters> allocations;  ///< Those touched, by increasing base.
};

struct LaunchCounters {
  std::string kernel;
  std::uint64_t grid_blocks = 0;
  std::vector<RangeCounters> ranges;  ///< One for each of `Options::blocks`, in order; or one for the whole grid.
};

/// Calls that the driver has accepted.
struct CallCounts {
  std::uint64_t kernel_launches = 0;  ///< By cuLaunchKernelEx, captured or not. A graph's kernels are not among them.
  std::uint64_t graph_instantiations = 0;
  std::uint64_t node_updates = 0;
  std::uint64_t graph_launches = 0;
};

/// Objects that exist now.
struct LiveCounts {
  std::uint64_t graphs = 0;
  std::uint64_t executable_graphs = 0;
  std::uint64_t libraries = 0;
  std::uint64_t device_allocations = 0;  ///< From cuMemAlloc, pools and graphs.
};

/// Lets the kernels of every GPU use a range of the host's own memory, at its host address, while this object lives.
/// The range counts as initialized, and may have any alignment and overlap other loans. A byte may be written if any
/// loan of it is writable.
class [[nodiscard]] Loan {
 public:
  Loan() = default;
  Loan(const void* address, std::size_t bytes, bool writable);
  Loan(Loan&& other) noexcept;
  Loan& operator=(Loan&& other) noexcept;
  ~Loan();

 private:
  void end();

  const void* address_ = nullptr;
  std::size_t bytes_ = 0;
  bool writable_ = false;
};

/// The driver table. Launches run to their end inside the call. After a fault in a kernel every call fails, as on a
/// real device, until `reset`.
[[nodiscard]] const Driver& driver();

void set_device_model(const DeviceModel& model);
[[nodiscard]] DeviceModel device_model();

/// Sets the options of later launches.
void set_options(Options options);
[[nodiscard]] Options options();

/// The counters of each launch made with `Options::count` since the last call, in launch order.
[[nodiscard]] std::vector<LaunchCounters> take_counters();

/// The calls of all threads since the last `reset`.
[[nodiscard]] CallCounts call_counts();
[[nodiscard]] LiveCounts live_counts();

/// Clears a fault, the counters and the call counts, abandons captures, and restores the default model and options.
/// Contexts, memory, kernels and graphs stay valid.
void reset();

}  // namespace fuseplan::simulator
