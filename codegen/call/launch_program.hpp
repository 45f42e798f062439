#pragma once

#include <cstring>

#include "codegen/call/call.hpp"

namespace fuseplan {

/// One kernel's grid and dynamic shared memory. A launch with a 0 in its grid is skipped.
struct KernelLaunch {
  BOOST_HANA_DEFINE_STRUCT(KernelLaunch, (std::array<std::uint32_t, 3>, grid), (std::uint32_t, shared_bytes));

  [[nodiscard]] bool empty() const { return grid[0] == 0 || grid[1] == 0 || grid[2] == 0; }
};

/// The launches of a plan's kernels, in numbers.
struct Packed {
  std::vector<KernelLaunch> kernels;
  std::vector<std::byte> arguments;  ///< Of each kernel in turn, laid out as its Signature says.
  std::int64_t workspace_bytes = 0;
  std::uint64_t workspace = 0;  ///< The address that the arguments have for it.
};

/// A value among the packed arguments.
struct Field {
  BOOST_HANA_DEFINE_STRUCT(Field, (Slot, slot), (std::int32_t, offset), (DType, dtype));
};

/// What a launch needs of a Kernel.
struct KernelEntry {
  BOOST_HANA_DEFINE_STRUCT(KernelEntry, (std::string, name), (std::array<Slot, 3>, grid),
                           (std::array<std::uint32_t, 3>, block), (std::uint32_t, cluster), (Slot, shared_bytes),
                           (std::int32_t, offset), (std::int32_t, bytes));
};

/// A plan's guards, grids and arguments as a host program. It is all of a plan that the cache keeps.
struct LaunchProgram {
  BOOST_HANA_DEFINE_STRUCT(LaunchProgram,                           //
                           (HostProgram, host),                     //
                           (std::int32_t, guard_steps),             // They come first.
                           (std::vector<KernelEntry>, kernels),     //
                           (std::int32_t, bytes),                   // of all arguments
                           (std::vector<Field>, numbers),           // with offsets into the workspace
                           (std::vector<Field>, addresses),         // of the caller's tensors
                           (std::vector<std::int32_t>, workspace),  // where its address is added
                           (std::vector<std::int32_t>, status),     // where the status word's goes
                           (Slot, workspace_bytes));

  [[nodiscard]] static LaunchProgram of(const Plan& plan, const Convention& convention);

  /// The step that fails; or null, and `call` then has the slots for `pack`.
  [[nodiscard]] const host::Step* run(Call& call) const { return host.run(call.slots_for(host)); }
  /// Whether a launch at which that step fails needs another variant, rather than being in error.
  [[nodiscard]] bool is_guard(const host::Step* failed) const {
    return failed != nullptr && failed < host.steps.data() + guard_steps;
  }
  void pack(const Call& call, std::uint64_t status_address, Packed& packed) const;
  /// The part of `pack` that a repeated call needs.
  void pack_addresses(const Call& call, Packed& packed) const {
    for (const Field& field : addresses) std::memcpy(&packed.arguments[field.offset], call.slots() + field.slot, 8);
  }
  void place_workspace(std::uint64_t address, Packed& packed) const;
};

}  // namespace fuseplan
