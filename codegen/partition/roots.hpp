#pragma once

#include "codegen/partition/push_down.hpp"

namespace fuseplan {

/// The writes that fill `buffer` with the result `node`. The parts of a join are written each on its own, so that no
/// thread computes one part only to choose another, and parts that load the same elements can share them.
[[nodiscard]] std::vector<Root> sections_of(const Graph& graph, NodeId node, BufferId buffer);

/// The writes that bring a parameter to its final value, in order.
[[nodiscard]] std::vector<Root> effects_of(const Graph& graph, const Update& update, BufferId buffer);

}  // namespace fuseplan
