#pragma once

#include <fuseplan/plan.hpp>

#include "codegen/graph/graph.hpp"

namespace fuseplan {

/// Each kernel of `plan` as a fusion of its own, cut out of the `partitioned` graph. Its parameters are the tensors
/// that it reads or updates, and its results the others that it writes. A node that several kernels compute is in each,
/// and so is the whole update of a parameter that several write parts of.
[[nodiscard]] std::vector<Graph> kernel_graphs(const Graph& partitioned, const Plan& plan);

}  // namespace fuseplan
