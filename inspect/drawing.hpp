#pragma once

#include <boost/json/array.hpp>
#include <fuseplan/plan.hpp>

#include "codegen/graph/graph.hpp"

namespace fuseplan {

/// The boxes that the report draws for one of `kernel_graphs`, operands first. Each has a `kind` (`read`, `write`,
/// `number`, `view`, `fold` or `compute`), a `label`, the `name` of its variable, its `type`, its `line` in the
/// description, and the boxes that it comes `from`. Broadcasts and reshapes that have no name are passed over.
[[nodiscard]] boost::json::array boxes_of(const Graph& part);

/// The same for a user's own kernel, which is one box between its tensors.
[[nodiscard]] boost::json::array boxes_of(const Kernel& kernel);

}  // namespace fuseplan
