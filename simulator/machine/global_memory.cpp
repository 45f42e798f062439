#include "simulator/machine/global_memory.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

namespace fuseplan::simulator {
namespace {

// An index that wrapped at 32 bits, times any element's size, still lands between allocations.
constexpr u64 gap_bytes = u64{1} << 36;
constexpr u64 largest_allocation = u64{1} << 40;

// Up to this size, new memory holds a pattern, so that an output left unwritten does not pass for zeros.
constexpr u64 largest_patterned = u64{1} << 20;
constexpr int pattern = 0xcb;

// Large allocations are mostly sampled, where a huge page would be cleared for the sake of a few bytes.
constexpr u64 largest_dense = u64{64} << 20;

Pages map_pages(u64 bytes) {
  void* pages = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (pages == MAP_FAILED) return {nullptr, Unmap{0}};
  if (bytes > largest_patterned) madvise(pages, bytes, bytes <= largest_dense ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
  return {static_cast<std::byte*>(pages), Unmap{bytes}};
}

u64 bits_below(u64 count) { return count >= 64 ? ~u64{0} : (u64{1} << count) - 1; }

}  // namespace

void Unmap::operator()(std::byte* pages) const { munmap(pages, bytes); }

void Allocation::refresh(Line& line, u64 offset, u32 launch) const {
  line = {.initialized = line.initialized, .launch = launch};
  for (auto range = host_written.lower_bound(offset + line_bytes); range != host_written.begin();) {
    const auto [begin, end] = *--range;
    if (end <= offset) return;
    line.initialized |= bits_below(end - offset) & ~bits_below(std::max(begin, offset) - offset);
  }
}

void Allocation::mark_written(u64 offset, u64 count) {
  u64 end = offset + count;
  auto range = host_written.upper_bound(end);
  while (range != host_written.begin() && std::prev(range)->second >= offset) {
    --range;
    offset = std::min(offset, range->first);
    end = std::max(end, range->second);
    range = host_written.erase(range);
  }
  host_written.emplace(offset, end);
}

void Allocation::fill(u64 offset, u64 count, u8 value) {
  mark_written(offset, count);
  const auto page = static_cast<u64>(sysconf(_SC_PAGESIZE));
  const u64 first = round_up(offset, page);
  const u64 last = (offset + count) / page * page;
  // Pages that are handed back read as zeros.
  if (value == 0 && count > largest_patterned && madvise(data.get() + first, last - first, MADV_DONTNEED) == 0) {
    std::memset(data.get() + offset, 0, first - offset);
    std::memset(data.get() + last, 0, offset + count - last);
  } else {
    std::memset(data.get() + offset, value, count);
  }
}

Allocation* GlobalMemory::allocate(u64 bytes, AllocationKind kind) {
  if (bytes > largest_allocation) return nullptr;
  Allocation allocation{.bytes = bytes, .kind = kind, .data = map_pages(bytes)};
  allocation.shadow = map_pages((bytes / line_bytes + 1) * sizeof(Line));
  if (!allocation.data || !allocation.shadow) return nullptr;
  if (kind == AllocationKind::mapped_host) {
    allocation.base = reinterpret_cast<u64>(allocation.data.get());
  } else {
    // An odd multiple of 256: CUDA promises no more.
    allocation.base = next_address_ + 256;
    next_address_ += round_up(bytes, 4096) + gap_bytes;
  }
  if (kind != AllocationKind::device) {
    allocation.mark_written(0, bytes);
  } else if (bytes <= largest_patterned) {
    std::memset(allocation.data.get(), pattern, bytes);
  }
  const u64 base = allocation.base;
  return &allocations_.emplace(base, std::move(allocation)).first->second;
}

bool GlobalMemory::release(u64 base, AllocationKind kind) {
  const auto found = allocations_.find(base);
  if (found == allocations_.end() || found->second.kind != kind) return false;
  allocations_.erase(found);
  return true;
}

void GlobalMemory::release_all(AllocationKind kind) {
  std::erase_if(allocations_, [&](const auto& entry) { return entry.second.kind == kind; });
}

Allocation* GlobalMemory::find(u64 address, u64 bytes) {
  const auto after = allocations_.upper_bound(address);
  if (after == allocations_.begin()) return nullptr;
  Allocation& allocation = std::prev(after)->second;
  return allocation.holds(address, bytes) ? &allocation : nullptr;
}

const Allocation* GlobalMemory::nearest(u64 address) const {
  const Allocation* best = nullptr;
  u64 best_distance = gap_bytes / 2;
  for (const auto& [base, allocation] : allocations_) {
    const u64 distance = address < base ? base - address : address - std::min(address, base + allocation.bytes);
    if (distance < best_distance) {
      best = &allocation;
      best_distance = distance;
    }
  }
  return best;
}

}  // namespace fuseplan::simulator
