#pragma once

#include <fuseplan/tensor.hpp>

#include "codegen/graph/graph.hpp"

namespace fuseplan {

/// The value of every symbol and number parameter at a launch with these arguments, once their names, kinds, types and
/// shapes and the graph's requirements have all been checked. Addresses and strides play no part.
[[nodiscard]] Result<Bindings> match_shapes(const Graph& graph, const Arguments& arguments);

/// The first requirement that fails, as an error at its place.
[[nodiscard]] Result<void> check_requirements(const Graph& graph, const Bindings& bindings);

}  // namespace fuseplan
