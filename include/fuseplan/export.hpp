#pragma once

#include <fuseplan/fusion.hpp>

namespace fuseplan {

/// A fusion as source that nvcc builds, and that needs nothing of fuseplan.
struct Exported {
  std::string name;  ///< Of the files NAME.cu and NAME.h, and the start of each function's.
  std::string cuda;
  std::string header;
  std::size_t variants = 0;
};

/// With a variant for each of `launches`, which are given as for a query, and the general one. The first launch fixes
/// any types and ranks that are open.
[[nodiscard]] Result<Exported> export_fusion(const Fusion& fusion, const Target& target,
                                             std::span<const Arguments> launches);

}  // namespace fuseplan
