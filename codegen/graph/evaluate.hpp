#pragma once

#include <fuseplan/tensor.hpp>

#include "codegen/graph/graph.hpp"

namespace fuseplan {

/// The right answers: each result and each updated parameter by name, computed one whole node after another. An
/// operation is computed in 64 bits and rounded once, and folds and scans add up in 64 bits.
///
/// `bindings` are those that `match_shapes` gives for `inputs`. The graph must not have been cut into segments.
[[nodiscard]] Result<HostTensors> evaluate(const Graph& graph, const Bindings& bindings, const HostTensors& inputs);

}  // namespace fuseplan
