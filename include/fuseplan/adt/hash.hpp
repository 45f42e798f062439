#pragma once

#include <boost/container_hash/hash.hpp>
#include <cstddef>

namespace fuseplan {

/// One hash of all `parts`, in order. It is for tables in memory, never for a key on disk.
template <class... Parts>
[[nodiscard]] std::size_t hash_combine(const Parts&... parts) {
  std::size_t seed = 0;
  (boost::hash_combine(seed, parts), ...);
  return seed;
}

}  // namespace fuseplan
