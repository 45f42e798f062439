#pragma once

#include <fuseplan/replay.hpp>

#include "runtime/executable_state.hpp"

namespace fuseplan {

/// The kernels of some launches, one after another, as an executable CUDA graph. Its calls need the context current.
class CudaGraph {
 public:
  explicit CudaGraph(const Device::State& device) : device_(device), driver_(device.driver) {}

  /// Makes the graph do just what `launches` do: by updating the nodes that differ, or where that can't be done, anew.
  [[nodiscard]] Result<void> follow(std::span<const BoundLaunch> launches, GraphCounts& counts);
  [[nodiscard]] Result<void> launch(Stream stream) const;

 private:
  /// What a node does now.
  struct Node {
    CUgraphNode handle = nullptr;
    CUfunction function = nullptr;
    std::uint32_t cluster = 1;
    KernelLaunch launch{};
    std::vector<std::byte> arguments;
  };

  [[nodiscard]] bool update(std::span<const BoundLaunch> launches, GraphCounts& counts);
  [[nodiscard]] Result<void> instantiate(std::span<const BoundLaunch> launches);

  const Device::State& device_;
  const Driver& driver_;
  std::shared_ptr<CUgraph_st> graph_;  ///< Updates name its nodes, so it is kept.
  std::shared_ptr<CUgraphExec_st> executable_;
  std::vector<Node> nodes_;
};

}  // namespace fuseplan
