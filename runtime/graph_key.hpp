#pragma once

#include <algorithm>
#include <fuseplan/adt/hash.hpp>
#include <fuseplan/tensor.hpp>
#include <optional>
#include <span>

namespace fuseplan {

/// One launch of a sequence. Its shapes give the values of its symbols.
struct LaunchKey {
  const void* fusion = nullptr;                ///< On one device, with its types and ranks.
  std::vector<std::optional<Extents>> shapes;  ///< A number has none, and a tensor of rank 0 an empty one.

  friend bool operator==(const LaunchKey& a, const LaunchKey& b) {
    return a.fusion == b.fusion && a.shapes == b.shapes;
  }

  /// Each shape's length goes before its sizes, so that `[2], [3, 4]` and `[2, 3], [4]` differ.
  friend std::size_t hash_value(const LaunchKey& key) {
    std::size_t hash = hash_combine(key.fusion);
    for (const std::optional<Extents>& shape : key.shapes) {
      boost::hash_combine(hash, shape ? shape->size() + 1 : 0);
      if (shape) boost::hash_range(hash, shape->begin(), shape->end());
    }
    return hash;
  }
};

/// What a CUDA graph is cached under. Addresses, strides and numbers are left to the updates of its nodes.
using GraphKey = std::vector<LaunchKey>;

/// These take a span too, so that a lookup copies no key.
struct GraphKeyHash {
  using is_transparent = void;
  std::size_t operator()(std::span<const LaunchKey> key) const { return boost::hash_range(key.begin(), key.end()); }
};

struct GraphKeyEqual {
  using is_transparent = void;
  bool operator()(std::span<const LaunchKey> a, std::span<const LaunchKey> b) const { return std::ranges::equal(a, b); }
};

}  // namespace fuseplan
