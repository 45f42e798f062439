#pragma once

#include <fuseplan/adt/result.hpp>

namespace fuseplan {

struct CacheOptions {
  std::string folder;  ///< Empty for no disk.
  std::int64_t disk_bytes = std::int64_t{1} << 30;
  std::int64_t memory_bytes = std::int64_t{64} << 20;
};

/// What has happened to lookups of variants. An Executable looks up each of its variants once.
struct CacheCounts {
  std::int64_t memory_hits = 0, disk_hits = 0, misses = 0;
  std::int64_t damaged_entries = 0;  ///< They were passed over.
  std::int64_t failed_writes = 0;
};

struct CacheUsage {
  std::int64_t entries = 0, bytes = 0;
};

/// Compiled variants, in memory and on disk, where the least recently used make room. Copies are the same cache. Any
/// thread may use it, and any number of processes its folder. Whatever goes wrong with it is a miss.
class Cache {
 public:
  struct State;
  explicit Cache(CacheOptions options);

  /// The process's own. Its folder is FUSEPLAN_CACHE_DIR, or else `fuseplan` in the XDG cache folder.
  static const Cache& shared();
  /// One that keeps nothing.
  static Cache none() { return Cache({"", 0, 0}); }

  [[nodiscard]] const CacheOptions& options() const;
  [[nodiscard]] CacheCounts counts() const;
  /// Of the folder.
  [[nodiscard]] CacheUsage usage() const;
  /// Removes every entry, and nothing else that is in the folder.
  [[nodiscard]] Result<void> clear() const;

  [[nodiscard]] State& state() const { return *state_; }

 private:
  std::shared_ptr<State> state_;
};

}  // namespace fuseplan
