#pragma once

#include "codegen/graph/graph.hpp"

namespace fuseplan {

/// Checks what graph.hpp promises of a graph, as far as it can be known before a launch. A failure is our own fault.
[[nodiscard]] Result<void> verify(const Graph& graph);

}  // namespace fuseplan
