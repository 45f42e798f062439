#pragma once

#include "codegen/fusion_state.hpp"

namespace fuseplan {

/// The only instance of a fusion that leaves no type or rank open, as handwritten code needs.
[[nodiscard]] Result<const Instance*> closed_instance(const Fusion& fusion);

}  // namespace fuseplan
