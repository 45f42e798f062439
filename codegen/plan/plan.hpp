#pragma once

#include <fuseplan/plan.hpp>

#include "codegen/partition/buffers.hpp"
#include "codegen/plan/arguments.hpp"

namespace fuseplan {

/// The tensor that kernels write the line of a bad index to.
inline constexpr std::string_view status_tensor = "index.status";

}  // namespace fuseplan
