#pragma once

#include "cli/options.hpp"
#include "codegen/language/language.hpp"
#include "inspect/example.hpp"

namespace fuseplan {

/// The fusion that a command is about, before the forms of its tensors are known.
struct Description {
  Module module;
  std::string fusion;
};

[[nodiscard]] Result<Description> describe(const Options& options, std::string_view text);

/// The fusion for tensors of known types and ranks.
struct Subject {
  Graph elaborated;
  Graph graph;  ///< Simplified.
};

/// `known` holds tensors that the fusion will be given; --like describes others.
[[nodiscard]] Result<Subject> load_subject(const Description& description, const Options& options,
                                           const HostTensors& known = {});

/// Arguments for the launch that --dims, --like and the `known` arguments describe.
[[nodiscard]] Result<Arguments> example_launch(const Graph& graph, const Options& options, const Arguments& known = {});

[[nodiscard]] Result<Dims> parse_dims(const Options& options);

/// --arch, else the GPU present, else sm_90.
[[nodiscard]] Result<Target> choose_target(const Options& options);

/// `NAME=VALUE` as its two parts, with spaces around them dropped.
[[nodiscard]] std::optional<std::pair<std::string, std::string>> split_assignment(std::string_view text);

/// A bool, an integer or a float, as Python writes them.
[[nodiscard]] std::optional<Argument> parse_number(std::string_view text);

}  // namespace fuseplan
