#pragma once

#include <fuseplan/plan.hpp>

#include "runtime/nvrtc.hpp"

namespace fuseplan {

/// A kernel's launch, in numbers.
struct LaunchShape {
  std::array<std::int64_t, 3> grid{}, block{};
  std::int64_t shared_bytes = 0;  ///< Dynamic.

  [[nodiscard]] std::int64_t blocks() const { return grid[0] * grid[1] * grid[2]; }
  [[nodiscard]] std::int64_t threads() const { return block[0] * block[1] * block[2]; }
};

[[nodiscard]] Result<LaunchShape> launch_shape(const Kernel& kernel, const Bindings& bindings);

/// How much of a kernel one multiprocessor can hold at once.
struct Occupancy {
  std::int64_t blocks = 0, warps = 0;
  std::int64_t most_warps = 1;  ///< Of any kernel.
  std::string_view limit;       ///< What it runs out of: `warps`, `registers`, `shared memory` or `blocks`.

  [[nodiscard]] double share() const { return static_cast<double>(warps) / static_cast<double>(most_warps); }
};

/// By the rules of NVIDIA's occupancy calculator, which leave clusters out.
[[nodiscard]] Occupancy occupancy_of(const Target& target, const LaunchShape& shape, const KernelResources& resources);

}  // namespace fuseplan
