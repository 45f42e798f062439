#pragma once

#include <fuseplan/executable.hpp>

#include "codegen/fusion_state.hpp"
#include "runtime/cache_state.hpp"

namespace fuseplan {

/// A launch whose variant is wanted.
struct CompileRequest {
  const Instance* instance = nullptr;
  Call call;
  std::optional<Plan> plan;                        ///< If the caller has it already.
  std::shared_ptr<const CompiledVariant> variant;  ///< The answer.
};

/// Takes each request's variant from the cache, or else plans it, compiles it and stores it there. Requests that share
/// a variant share the work, and up to `threads` compile at once. `options` must have a target.
[[nodiscard]] Result<void> compile_variants(const Fusion::State& fusion, const CompileOptions& options,
                                            std::span<CompileRequest> requests, unsigned threads = 1);

/// The same for one launch, given as for a query, whose `plan` the caller has.
[[nodiscard]] Result<CompiledModule> compile_plan(const Fusion& fusion, const Plan& plan, Operands arguments,
                                                  CompileOptions options);

}  // namespace fuseplan
