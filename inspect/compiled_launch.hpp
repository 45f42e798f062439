#pragma once

#include <fuseplan/executable.hpp>

#include "codegen/graph/graph.hpp"
#include "runtime/nvrtc.hpp"

namespace fuseplan {

/// Told of each long step as it begins, in a few words.
using ProgressObserver = std::function<void(std::string step)>;

/// The variant of one example launch.
struct CompiledLaunch {
  Fusion fusion;
  Arguments arguments;
  CompileOptions options;  ///< With a cache that holds the variant, so that launching it compiles nothing.
  const Graph* graph = nullptr;
  Bindings bindings;
  Plan plan;
  CompiledModule module;
};

/// Plans and compiles for tensors that need no addresses. `options` must have a target.
[[nodiscard]] Result<CompiledLaunch> compile_launch(const Fusion& fusion, const Arguments& arguments,
                                                    CompileOptions options, const ProgressObserver& progress = {});

}  // namespace fuseplan
