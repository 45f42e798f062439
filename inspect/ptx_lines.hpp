#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace fuseplan {

/// PTX for people, tied to its CUDA source.
struct PtxLines {
  std::string text;  ///< Without its line information, or the comments around inline assembly.
  /// For each line, the source lines that it comes from: the kernel's own, and then one in each inlined function.
  std::vector<std::vector<std::int32_t>> origins;
};

/// Reads the `.loc` directives of what NVRTC gives with `-lineinfo`.
[[nodiscard]] PtxLines link_ptx(std::string_view ptx);

}  // namespace fuseplan
