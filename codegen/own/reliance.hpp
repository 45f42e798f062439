#pragma once

#include <fuseplan/own_kernel.hpp>

#include "codegen/call/convention.hpp"
#include "codegen/plan/arguments.hpp"

// What a handwritten kernel takes for granted.

namespace fuseplan {

/// Refuses a kernel that no launch of the fusion could suit.
[[nodiscard]] Result<void> check_own_kernel(const OwnKernel& kernel, const Convention& convention,
                                            const LaunchScope& scope, bool has_epilogue);

/// What has to hold of a launch: contiguity, alignment, multiples, and sizes that fit their types.
[[nodiscard]] std::vector<Requirement> relied_on_by(const OwnKernel& kernel, const Convention& convention);

}  // namespace fuseplan
