#pragma once

#include <bit>
#include <vector>

#include "simulator/machine/ordering.hpp"

namespace fuseplan::simulator {

inline constexpr u32 line_bytes = 64;

/// What is known of 64 bytes of global or shared memory, a bit for each byte. All zeros is a line never touched.
struct Line {
  u64 initialized;
  u64 in_flight;  ///< Awaited from a cp.async.
  u64 read;       ///< By clusters of this launch that have finished.
  u64 written;    ///< Likewise.
  u32 launch;     ///< The launch that `read` and `written` belong to.
  u32 history;    ///< 1 + the index of the running cluster's history of this line, or 0.
};

/// The bits of a line for `bytes` bytes, at most 32, at `offset`.
[[nodiscard]] constexpr u64 byte_mask(u64 offset, u32 bytes) { return ((u64{1} << bytes) - 1) << offset % line_bytes; }

/// The earlier access that a new one races with.
struct Conflict {
  enum class With : u8 { nothing, read, write };

  With with = With::nothing;
  Stamp stamp = 0;  ///< 0 if it came from another cluster.
};

/// Finds races. Nothing orders two clusters, so a finished cluster leaves only two bits for each byte; stamps are kept
/// just for the running one, in storage that stays in the host's caches.
class RaceDetector {
 public:
  /// Records an aligned access of `bytes` bytes, a power of two, at `offset`.
  template <bool writes>
  [[gnu::always_inline]] Conflict record(Line& line, u64 offset, u32 bytes, const WarpOrder& order, u32 lane) {
    const u64 mask = byte_mask(offset, bytes);
    if ((line.written & mask) != 0) return {Conflict::With::write};
    if (writes && (line.read & mask) != 0) return {Conflict::With::read};

    const auto shift = static_cast<u32>(std::countr_zero(bytes));
    if (line.history == 0) open(line, shift);
    History& history = histories_[line.history - 1];
    if (shift < history.shift) refine(history, shift);
    (writes ? history.written : history.read) |= mask;

    Cell* cell = &cells_[history.first_cell + (offset % line_bytes >> history.shift)];
    for (const Cell* end = cell + (bytes >> history.shift); cell != end; ++cell) {
      const auto races = [&](Stamp stamp) { return stamp != 0 && !order.follows(stamp, lane); };
      if (races(cell->write)) return {Conflict::With::write, cell->write};
      if constexpr (writes) {
        if (races(cell->read)) return {Conflict::With::read, cell->read};
        if (races(cell->other_read)) return {Conflict::With::read, cell->other_read};
        *cell = {.write = order.stamp(lane)};
      } else {
        if (cell->read != 0 && !races(cell->other_read)) cell->other_read = cell->read;
        cell->read = order.stamp(lane);
      }
    }
    return {};
  }

  void finish_cluster();

 private:
  /// Two reads stand for all: the latest, and the oldest that is still concurrent.
  struct Cell {
    Stamp write = 0;
    Stamp read = 0;
    Stamp other_read = 0;
  };

  /// A line's cells, each of 2^shift bytes: as wide as the narrowest access so far.
  struct History {
    Line* line;
    u64 read;
    u64 written;
    u32 first_cell;
    u32 shift;
  };

  void open(Line& line, u32 shift);
  void refine(History& history, u32 shift);

  std::vector<History> histories_;
  std::vector<Cell> cells_;
};

}  // namespace fuseplan::simulator
