#pragma once

#include "cli/subject.hpp"

namespace fuseplan {

/// What `run` was given.
struct Inputs {
  HostTensors tensors;
  Arguments numbers;

  /// All of them, with no addresses.
  [[nodiscard]] Arguments arguments() const;
};

/// Reads the files and numbers on the command line. Tensors in a safetensors file that name no parameter are passed
/// over, so a checkpoint can be given whole.
[[nodiscard]] Result<Inputs> read_inputs(const Fusion& fusion, const Options& options);

/// With --dims or --like, adds the numbers that --dims gives and random values for the tensors that are missing.
[[nodiscard]] Result<void> complete_inputs(const Graph& graph, const Options& options, Inputs& inputs);

}  // namespace fuseplan
