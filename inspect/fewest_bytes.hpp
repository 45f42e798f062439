#pragma once

#include "codegen/graph/graph.hpp"

namespace fuseplan {

/// The bytes that any implementation has to move: each element that the outputs depend on read once, and each element
/// of an output written once. Where views or ids pick elements, it counts as if no two picked the same one.
[[nodiscard]] double fewest_bytes(const Graph& graph, const Bindings& bindings);

/// The bytes that one kernel for each primitive operation would move, reading its operands and writing its result once.
/// It errs low: views and casts cost nothing, and a value is no wider than the widest tensor that it is made from.
[[nodiscard]] double unfused_bytes(const Graph& graph, const Bindings& bindings);

}  // namespace fuseplan
