#pragma once

#include <variant>

#include "simulator/machine/launch.hpp"

// What a stream does at once, or a graph's node keeps for later.

namespace fuseplan::simulator {

struct State;

/// The outcome of a driver call: nothing for success.
using Refusal = std::optional<Fault>;

struct RunKernel {
  CUkernel kernel = nullptr;
  CUcontext context = nullptr;
  Launch launch;  ///< It points into the kernel's library.
};

struct FillBytes {
  CUdeviceptr target;
  u8 value;
  u64 bytes;
};

struct CopyBytes {
  CUdeviceptr target;
  CUdeviceptr source;
  u64 bytes;
};

struct AllocateAt {
  CUdeviceptr address;  ///< From `GlobalMemory::reserve`.
  u64 bytes;
  CUdevice gpu;
};

struct FreeAt {
  CUdeviceptr address;
};

using Work = std::variant<RunKernel, FillBytes, CopyBytes, AllocateAt, FreeAt>;

[[nodiscard]] Refusal perform(State& state, const Work& work);

/// Checks `config` for `function`, a CUfunction or a CUkernel, in `context`, and fills all of `work` but its arguments.
[[nodiscard]] Refusal prepare_kernel(State& state, CUfunction function, CUcontext context, const CUlaunchConfig& config,
                                     RunKernel& work);

/// Refuses an allocation of no bytes.
[[nodiscard]] Refusal check_allocation_size(u64 bytes);
[[nodiscard]] Fault out_of_memory(u64 bytes);
[[nodiscard]] Fault no_allocation_at(u64 address);

[[nodiscard]] Refusal read_memory(State& state, void* target, CUdeviceptr source, u64 bytes);
[[nodiscard]] Refusal write_memory(State& state, CUdeviceptr target, const void* source, u64 bytes);

}  // namespace fuseplan::simulator
