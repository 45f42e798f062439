#pragma once

#include <span>
#include <string_view>

#include "simulator/program.hpp"

namespace fuseplan::simulator {

/// Where a warp stands in its launch.
struct WarpPlace {
  Dim3 grid;
  Dim3 block_size;
  Dim3 cluster_size;
  Dim3 block;
  const Dim3* threads;  ///< The index of each lane's thread.
  u32 warp;             ///< Within the block.
  u32 rank;             ///< Of the block within the cluster.
  u32 dynamic_shared_bytes;
  u32 multiprocessors;
};

struct SpecialRegisterRule {
  std::string_view name;
  u32 axis;
  void (*fill)(const WarpPlace& place, u32 axis, u32* lanes);
};

/// Every special register that the simulator knows. Clocks are not among them, since it gives no times.
[[nodiscard]] std::span<const SpecialRegisterRule> special_register_rules();

}  // namespace fuseplan::simulator
