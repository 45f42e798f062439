#pragma once

#include "codegen/graph/graph.hpp"

namespace fuseplan {

/// Planning restates the sizes of nodes, so that they need no longer read as the parameters' do, nor visibly add up.
enum class Sizes : std::uint8_t { as_declared, resolved };

/// Checks what graph.hpp promises of a graph, as far as it can be known before a launch. A failure is our own fault.
[[nodiscard]] Result<void> verify(const Graph& graph, Sizes sizes = Sizes::as_declared);

}  // namespace fuseplan
