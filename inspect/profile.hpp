#pragma once

#include "inspect/compiled_launch.hpp"
#include "inspect/occupancy.hpp"

namespace fuseplan {

/// One kernel's counts, scaled up from a sample of its blocks to the whole launch.
struct KernelProfile {
  std::string name;
  KernelResources resources;
  Occupancy occupancy;
  std::int64_t blocks = 0, sampled_blocks = 0;
  double bytes_read = 0, bytes_written = 0;
  double instructions = 0;  ///< Of PTX, for single threads.
  double bank_conflicts = 0;
  /// The share of the bytes that threads load from, and store to, the big tensors in 16-byte accesses.
  double wide_loads = 1, wide_stores = 1;
};

struct Profile {
  Target target{};
  std::vector<KernelProfile> kernels;
  double fewest_bytes = 0, unfused_bytes = 0;
  double bytes = 0;
  double instructions = 0;

  std::string gpu;                       ///< Empty where none was used.
  double seconds = 0, copy_seconds = 0;  ///< For one launch, and for a device copy that moves `fewest_bytes`.
};

/// Counts what a launch with the shapes of `arguments` does, on the simulator. `options` must have a target.
///
/// Bytes are the distinct 32-byte sectors read plus those written, with a sector counted again when a block reads it
/// again after a barrier. A buffer under half of L2 counts at most once for each kernel.
[[nodiscard]] Result<Profile> count_launch(const Fusion& fusion, const Arguments& arguments,
                                           const CompileOptions& options, const ProgressObserver& progress = {});
[[nodiscard]] Result<Profile> count_launch(const CompiledLaunch& compiled, const ProgressObserver& progress = {});

/// Adds the median time of back-to-back launches on a real `device`.
[[nodiscard]] Result<void> time_launch(const Executable& executable, const Arguments& arguments, Profile& profile);

}  // namespace fuseplan
