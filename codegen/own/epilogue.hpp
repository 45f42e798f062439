#pragma once

#include "codegen/emit/statements.hpp"
#include "codegen/plan/plan.hpp"

namespace fuseplan {

/// An elementwise fusion as the CUDA for one element.
struct EpilogueCode {
  std::string parameters;  ///< The element of the first tensor, and its index on each axis.
  Statements body;
  Signature signature;  ///< All else that it uses.
};

/// Fails unless each thread can do its element alone.
[[nodiscard]] Result<EpilogueCode> emit_epilogue(const Graph& epilogue, const LaunchScope& scope, Oracle& oracle);

}  // namespace fuseplan
