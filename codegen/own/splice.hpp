#pragma once

#include "codegen/graph/graph.hpp"

namespace fuseplan {

/// One graph that feeds the only result of `first` to the first parameter of `epilogue`. A name means the same size or
/// parameter in both.
///
///     product(a, b) -> c;  add(c, bias) -> y   =>   product_add(a, b, bias) -> y
[[nodiscard]] Result<Graph> splice(const Graph& first, const Graph& epilogue);

}  // namespace fuseplan
