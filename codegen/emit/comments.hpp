#pragma once

#include "codegen/emit/listing.hpp"
#include "codegen/plan/plan.hpp"

namespace fuseplan {

/// What a source file begins with: the fusion, the target, and the plan's guards, gathered by kind.
void add_file_head(const Graph& graph, std::span<const Buffer> buffers, const Plan& plan, Listing& listing);

/// A kernel's declaration up to its opening brace, with its schedule, its launch and the meaning of each argument.
void add_kernel_head(const Graph& graph, std::span<const Buffer> buffers, const Kernel& kernel, Listing& listing);

}  // namespace fuseplan
