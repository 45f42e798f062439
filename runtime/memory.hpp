#pragma once

#include "runtime/device_state.hpp"

namespace fuseplan {

/// Memory for work on one stream, from the caller's allocator or else the device's pool. The context must be current
/// when it is taken and given back.
struct StreamMemory {
  const Device::State& device;
  Stream stream;
  const Allocator* allocator;

  /// `bytes` is not 0.
  [[nodiscard]] Result<std::uint64_t> take(std::int64_t bytes) const;
  void give_back(std::uint64_t address, std::int64_t bytes) const;
};

/// A tensor that gives its memory back when its last copy goes.
[[nodiscard]] Result<DeviceTensor> allocate_on_stream(const Device& device, const ResultForm& form,
                                                      const LaunchOptions& options);

/// Calls `work` with the address of a workspace of `bytes`, as `options` say to get one.
template <class Work>
Result<void> with_workspace(const Device::State& device, std::int64_t bytes, const LaunchOptions& options, Work work) {
  if (bytes == 0) return work(0);
  if (options.workspace == 0) {
    const StreamMemory memory{device, options.stream, options.allocator};
    BOOST_OUTCOME_TRY(const std::uint64_t address, memory.take(bytes));
    Result<void> outcome = work(address);
    memory.give_back(address, bytes);
    return outcome;
  }
  if (options.workspace_bytes < bytes || options.workspace % workspace_alignment != 0) {
    return input_error("the launch needs a workspace of {} bytes at a multiple of {}, but got {} bytes at {:#x}", bytes,
                       workspace_alignment, options.workspace_bytes, options.workspace);
  }
  return work(options.workspace);
}

}  // namespace fuseplan
