#pragma once

#include "codegen/graph/graph.hpp"
#include "codegen/sizes/oracle.hpp"

namespace fuseplan {

/// Replaces each `broadcast(A, B)` in the nodes' shapes with the side that it turns out to be, so that later stages see
/// equal sizes as equal expressions. Where the sides are equal and one is a symbol, the other stands for it throughout.
///
///     x: [A]; y: [B]; x + y: [broadcast(A, B)]   =>   x: [A]; y: [A]; x + y: [A]     (guard: A == B)
[[nodiscard]] Graph resolve_broadcasts(Graph graph, Oracle& oracle);

}  // namespace fuseplan
