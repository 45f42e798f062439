#pragma once

#include <fuseplan/operand.hpp>

#include "codegen/graph/graph.hpp"
#include "codegen/sizes/host_program.hpp"

namespace fuseplan {

/// A parameter or a result, and where a launch keeps its numbers.
struct Port {
  Slot first = 0;  ///< A number's value; or a tensor's address, followed by its sizes and its strides.
  int rank = -1;   ///< -1 for a number.
  DType dtype = DType::f32;
  bool written = false;
  std::optional<Scalar> default_value;
  std::string name;
  std::optional<Shape> shape;
  Location where;
};

/// How a graph is called: the slots that its arguments and results fill, and the program that checks their shapes.
/// Every variant's program reads the same slots.
struct Convention {
  explicit Convention(const Graph& graph);

  std::string name;
  std::vector<Port> ports;  ///< Parameters, then results.
  std::size_t parameter_count = 0;
  std::vector<std::uint32_t> tensors;  ///< The ports that are tensors, the written ones first.
  std::size_t written_count = 0;

  SlotNames names;  ///< Symbols, numbers, addresses and strides.
  Slot inputs = 0;
  /// Solves the symbols, checks each axis and the graph's requirements, and fills in the sizes of the results.
  HostProgram shapes;
  std::vector<Requirement> layout_requirements;  ///< For each variant's program, which runs once the results are known.

  [[nodiscard]] std::span<const Port> parameters() const { return std::span(ports).first(parameter_count); }
  [[nodiscard]] std::span<const Port> results() const { return std::span(ports).subspan(parameter_count); }
};

}  // namespace fuseplan
