#pragma once

#include <cstddef>
#include <map>
#include <memory>

#include "simulator/machine/shadow.hpp"

namespace fuseplan::simulator {

enum class AllocationKind : u8 { device, mapped_host, module_variable };

struct Unmap {
  std::size_t bytes;
  void operator()(std::byte* pages) const;
};

/// Zeroed host memory that costs nothing until it is touched.
using Pages = std::unique_ptr<std::byte, Unmap>;

struct Allocation {
  u64 base = 0;
  u64 bytes = 0;
  AllocationKind kind = AllocationKind::device;
  Pages data;
  Pages shadow;                     ///< A Line for each 64 bytes.
  std::map<u64, u64> host_written;  ///< Disjoint ranges of offsets, begin to end, that spare touching the lines.

  [[nodiscard]] bool holds(u64 address, u64 count) const { return count <= bytes && address - base <= bytes - count; }

  /// The line at `offset`, brought up to date for `launch`.
  Line& line(u64 offset, u32 launch) {  // NOLINT(readability-make-member-function-const): it changes the shadow.
    Line& line = reinterpret_cast<Line*>(shadow.get())[offset / line_bytes];
    if (line.launch != launch) refresh(line, offset / line_bytes * line_bytes, launch);
    return line;
  }

  void refresh(Line& line, u64 offset, u32 launch) const;
  void mark_written(u64 offset, u64 count);
  void fill(u64 offset, u64 count, u8 value);
};

/// The device's address space. Device addresses are never reused and are not host addresses, so a stale pointer, or
/// one that the host follows, fails at once.
class GlobalMemory {
 public:
  /// Null if the host has no room.
  Allocation* allocate(u64 bytes, AllocationKind kind);
  /// False unless an allocation of `kind` starts at `base`.
  bool release(u64 base, AllocationKind kind);
  void release_all(AllocationKind kind);

  /// The allocation that holds all `bytes` bytes at `address`, or null.
  [[nodiscard]] Allocation* find(u64 address, u64 bytes);
  /// The allocation that a wrong `address` was most likely meant for, or null if none is near.
  [[nodiscard]] const Allocation* nearest(u64 address) const;

  /// A number that no earlier launch had, and never 0.
  u32 begin_launch() { return ++launches_; }

 private:
  std::map<u64, Allocation> allocations_;
  u64 next_address_ = u64{1} << 50;
  u32 launches_ = 0;
};

}  // namespace fuseplan::simulator
