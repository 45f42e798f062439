#pragma once

#include "codegen/graph/graph.hpp"

namespace fuseplan {

/// The bytes that any implementation has to move: each element that the outputs depend on read once, and each element
/// of an output written once. Where views or ids pick elements, it counts as if no two picked the same one.
[[nodiscard]] double fewest_bytes(const Graph& graph, const Bindings& bindings);

}  // namespace fuseplan
