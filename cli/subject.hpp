#pragma once

#include <fuseplan/executable.hpp>

#include "cli/options.hpp"
#include "codegen/fusion_state.hpp"
#include "inspect/example.hpp"

namespace fuseplan {

/// The graph for the tensors that are `known` to be given, and those that --like describes.
[[nodiscard]] Result<const Instance*> choose_instance(const Fusion& fusion, const Options& options,
                                                      const HostTensors& known = {});

/// Arguments for the launch that --dims, --like and the `known` arguments describe.
[[nodiscard]] Result<Arguments> example_launch(const Graph& graph, const Options& options, const Arguments& known = {});

[[nodiscard]] Result<Dims> parse_dims(const Options& options);

/// --arch, else the GPU present, else sm_90.
[[nodiscard]] Result<Target> choose_target(const Options& options);

[[nodiscard]] CompileOptions compile_options(const Options& options);

/// `NAME=VALUE` as its two parts, with spaces around them dropped.
[[nodiscard]] std::optional<std::pair<std::string, std::string>> split_assignment(std::string_view text);

/// A bool, an integer or a float, as Python writes them.
[[nodiscard]] std::optional<Argument> parse_number(std::string_view text);

}  // namespace fuseplan
