#include "simulator/machine/locate.hpp"

namespace fuseplan::simulator {
namespace {

constexpr auto space_names = std::to_array<std::string_view>(
    {"generic", "global", "constant", "shared", "cluster shared", "local", "parameter"});

Space space_of_generic(u64 address) {
  const u64 window = address >> 32 << 32;
  if (window == shared_window) return Space::shared_cluster;
  if (window == local_window) return Space::local;
  return window == parameter_window ? Space::parameter : Space::global;
}

/// One access in one space. Each function gives null or false after a fault.
template <bool writes>
class Locator {
 public:
  Locator(const Step& step, const Access& access, Space space)
      : step_(step),
        machine_(step.machine),
        warp_(step.warp),
        allocation_(step.machine.last_allocations[step.place]),
        space_(space),
        bytes_(access.bytes()),
        ignored_(access.ignored),
        counted_(access.counted),
        checks_races_(step.machine.options.check_races && !access.strong) {}

  bool locate(const Addresses& addresses, LaneMask lanes, HostPointers& found) {
    const auto each = [&](auto locate_one) {
      for (LaneMask rest = lanes; rest != 0; rest &= rest - 1) {
        const u32 lane = first_lane(rest);
        if ((addresses[lane] & (bytes_ - 1)) != 0) return misaligned(lane, addresses[lane]);
        found[lane] = locate_one(lane, addresses[lane]);
        if (found[lane] == nullptr) return false;
      }
      return true;
    };
    switch (space_) {
      case Space::shared:
      case Space::shared_cluster:
        if (machine_.traffic) machine_.counters.bank_conflicts += bank_conflicts(addresses, lanes, bytes_);
        return each([&](u32 lane, u64 address) { return in_shared(lane, static_cast<u32>(address)); });
      case Space::local:
        if (counted_) machine_.counters.local_bytes += u64{bytes_} * std::popcount(lanes);
        return each([&](u32 lane, u64 address) { return in_local(lane, address); });
      case Space::parameter: return each([&](u32 lane, u64 address) { return in_parameters(lane, address); });
      default: return each([&](u32 lane, u64 address) { return in_global(lane, address); });
    }
  }

 private:
  [[gnu::always_inline]] std::byte* in_global(u32 lane, u64 address) {
    if (allocation_ == nullptr || !allocation_->holds(address, bytes_)) [[unlikely]] {
      allocation_ = machine_.memory.find(address, bytes_);
      if (allocation_ == nullptr) return out_of_bounds(lane, address, place_in_global(address));
      if (!allocation_->is_reachable_from(machine_.launch.gpu)) return on_another_gpu(lane, address);
    }
    if (writes && !allocation_->may_write(address, bytes_)) [[unlikely]] {
      return out_of_bounds(lane, address, "is in read-only memory");
    }
    if (!note(allocation_->line(address, machine_.launch_number), address, lane, address)) return nullptr;
    if (machine_.traffic && writes) machine_.traffic->count_store(*allocation_, address, bytes_);
    if (machine_.traffic && !writes) {
      machine_.traffic->count_load(*allocation_, address, bytes_, warp_.block->rank, warp_.progress.barriers_passed);
    }
    return allocation_->at(address);
  }

  [[gnu::always_inline]] std::byte* in_shared(u32 lane, u32 address) {
    Block* block = address >> shared_rank_shift == 0 ? warp_.block : owner(lane, address);
    if (block == nullptr) return nullptr;
    const u32 number = (address % (1U << shared_rank_shift) >> shared_variable_shift) - 1;
    if (number >= machine_.shared_variables.size()) return outside_shared(lane, address);
    const Extent& variable = machine_.shared_variables[number];
    const u32 within = address % (1U << shared_variable_shift) - variable.offset % shared_phase_bytes;
    if (u64{within} + bytes_ > variable.bytes) return outside_shared(lane, address);
    const u32 offset = variable.offset + within;
    Line& line = block->lines[offset / line_bytes];
    if ((line.in_flight & byte_mask(offset, bytes_)) != 0) [[unlikely]] {
      report(lane, address, CUDA_ERROR_LAUNCH_FAILED, "race", "is the target of a cp.async that was not waited for");
      return nullptr;
    }
    return note(line, offset, lane, address) ? block->shared.data() + offset : nullptr;
  }

  std::byte* in_local(u32 lane, u64 address) {
    const u64 size = machine_.program.local_bytes;
    if (address < size && address + bytes_ <= size) return warp_.storage.local.data() + lane * size + address;
    return out_of_bounds(lane, address, fmt::format("is outside the thread's {} bytes", size));
  }

  std::byte* in_parameters(u32 lane, u64 address) {
    const u64 size = machine_.parameters.size();
    if (writes) return out_of_bounds(lane, address, "is in read-only memory");
    if (address < size && address + bytes_ <= size) return machine_.parameters.data() + address;
    return out_of_bounds(lane, address, fmt::format("is outside the kernel's {} bytes", size));
  }

  [[gnu::always_inline]] bool note(Line& line, u64 offset, u32 lane, u64 address) {
    if (checks_races_) {
      const Conflict conflict = machine_.races.template record<writes>(line, offset, bytes_, warp_.order, lane);
      if (conflict.with != Conflict::With::nothing) [[unlikely]] {
        return race(lane, address, conflict);
      }
    }
    const u64 mask = byte_mask(offset, bytes_);
    if (writes) line.initialized |= mask;
    return ((line.initialized | u64{ignored_} << offset % line_bytes) & mask) == mask || uninitialized(lane, address);
  }

  /// The block whose shared memory an address from mapa names.
  Block* owner(u32 lane, u32 address) {
    const u32 rank = (address >> shared_rank_shift) - 1;
    if (rank == warp_.block->rank) return warp_.block;
    if (rank >= machine_.blocks.size() || space_ != Space::shared_cluster) {
      out_of_bounds(lane, address, space_ == Space::shared ? "is outside this block" : "is outside this cluster");
      return nullptr;
    }
    Block& block = machine_.blocks[rank];
    if (warp_.progress.cluster_waits == 0) {
      report(lane, address, CUDA_ERROR_ILLEGAL_ADDRESS, "access to an unstarted block",
             fmt::format("comes before any cluster barrier, so the block of rank {} may not have started", rank));
    } else if (block.live_warps == 0) {
      report(lane, address, CUDA_ERROR_ILLEGAL_ADDRESS, "access to an exited block",
             fmt::format("belongs to the block of rank {}, which has exited", rank));
    } else if (warp_.progress.cluster_arrivals >= block.last_remote_access.cluster_barrier) {
      block.last_remote_access = {warp_.number, lane, step_.place, address, warp_.progress.cluster_arrivals + 1};
    }
    return machine_.fault ? nullptr : &block;
  }

  [[gnu::cold, gnu::noinline]] std::string place_in_global(u64 address) const {
    const std::optional<AddressRange> near = machine_.memory.nearest(address);
    if (!near) return "is near no allocation";
    return fmt::format("is at offset {} of an allocation of {} bytes", static_cast<s64>(address - near->base),
                       near->bytes);
  }

  [[gnu::cold, gnu::noinline]] std::byte* outside_shared(u32 lane, u32 address) const {
    // A small negative offset borrows from the variable's number.
    constexpr u32 slack = 1U << 14;
    const u32 raised = address % (1U << shared_rank_shift) + slack;
    const u32 number = (raised >> shared_variable_shift) - 1;
    if (number >= machine_.shared_variables.size()) return out_of_bounds(lane, address, "is near no shared variable");
    const Extent& variable = machine_.shared_variables[number];
    const u32 offset = raised % (1U << shared_variable_shift) - slack - variable.offset % shared_phase_bytes;
    return out_of_bounds(lane, address,
                         fmt::format("is at offset {} of {} of {} bytes", static_cast<s32>(offset),
                                     number == 0 ? "dynamic shared memory" : "a variable", variable.bytes));
  }

  [[gnu::cold, gnu::noinline]] std::byte* out_of_bounds(u32 lane, u64 address, std::string_view detail) const {
    report(lane, address, CUDA_ERROR_ILLEGAL_ADDRESS, "out-of-bounds access", detail);
    return nullptr;
  }

  [[gnu::cold, gnu::noinline]] std::byte* on_another_gpu(u32 lane, u64 address) const {
    report(lane, address, CUDA_ERROR_ILLEGAL_ADDRESS, "access to another GPU",
           fmt::format("is on GPU {}, but the kernel runs on GPU {}", allocation_->owner.gpu, machine_.launch.gpu));
    return nullptr;
  }

  [[gnu::cold, gnu::noinline]] bool misaligned(u32 lane, u64 address) const {
    report(lane, address, CUDA_ERROR_MISALIGNED_ADDRESS, "misaligned access", "is not at a multiple of its size");
    return false;
  }

  [[gnu::noinline]] bool uninitialized(u32 lane, u64 address) const {
    if (!machine_.options.check_uninitialized) return true;
    const std::string place = space_ == Space::global ? place_in_global(address) + " and " : "";
    report(lane, address, CUDA_ERROR_LAUNCH_FAILED, "uninitialized read",
           place + "takes bytes that nothing has written");
    return false;
  }

  [[gnu::cold, gnu::noinline]] bool race(u32 lane, u64 address, Conflict conflict) const {
    const u32 thread = thread_of(conflict.stamp);
    const std::string other = conflict.stamp == 0
                                  ? "another block"
                                  : describe_thread(machine_, machine_.warps[thread / warp_size], thread % warp_size);
    const std::string place = space_ == Space::global ? place_in_global(address) + " and " : "";
    report(lane, address, CUDA_ERROR_LAUNCH_FAILED, "race",
           fmt::format("{}follows a {} by {} with no barrier between", place,
                       conflict.with == Conflict::With::write ? "write" : "read", other));
    return false;
  }

  [[gnu::cold, gnu::noinline]] void report(u32 lane, u64 address, CUresult status, std::string_view kind,
                                           std::string_view detail) const {
    fail(step_, lane, status, kind,
         fmt::format("the {} of {} bytes at {} address {:#x} {}", writes ? "write" : "read", bytes_,
                     space_names[static_cast<u32>(space_)], address, detail));
  }

  const Step& step_;
  Machine& machine_;
  Warp& warp_;
  Allocation*& allocation_;  // The one that this instruction touched last.
  Space space_;
  u32 bytes_;
  u32 ignored_;
  bool counted_;
  bool checks_races_;
};

template <bool writes>
bool locate(const Step& step, const Access& access, const Addresses& addresses, HostPointers& found) {
  if (access.space != Space::generic) {
    return Locator<writes>(step, access, access.space).locate(addresses, step.lanes, found);
  }
  std::array<LaneMask, space_names.size()> lanes_in{};
  Addresses within{};
  for_each_lane(step.lanes, [&](u32 lane) {
    const Space space = space_of_generic(addresses[lane]);
    lanes_in[static_cast<u32>(space)] |= 1U << lane;
    within[lane] = space == Space::global ? addresses[lane] : static_cast<u32>(addresses[lane]);
  });
  for (u32 space = 0; space < lanes_in.size(); ++space) {
    if (lanes_in[space] == 0) continue;
    if (!Locator<writes>(step, access, static_cast<Space>(space)).locate(within, lanes_in[space], found)) return false;
  }
  return true;
}

}  // namespace

bool locate_reads(const Step& step, const Access& access, const Addresses& addresses, HostPointers& found) {
  return locate<false>(step, access, addresses, found);
}

bool locate_writes(const Step& step, const Access& access, const Addresses& addresses, HostPointers& found) {
  return locate<true>(step, access, addresses, found);
}

}  // namespace fuseplan::simulator
