#pragma once

#include "codegen/partition/piece.hpp"

namespace fuseplan {

struct Partition {
  std::vector<Buffer> buffers;
  std::vector<Piece> pieces;  ///< By rising level.
  DType index_type = DType::i32;
};

/// Groups the work of a graph into as few pieces as it can, so that each byte is moved once. A value is computed again
/// wherever it is used, unless storing it moves fewer bytes or it is a long fold that other blocks need.
///
/// Parameters are written after every other read of them, or by the thread that reads the same element. Where neither
/// can be arranged, the new values go through the workspace.
///
/// No piece's buffers and numbers weigh much more than `argument_budget` bytes.
[[nodiscard]] Partition partition(const Graph& graph, Oracle& oracle, int argument_budget);

/// Each piece's values and stores, a line each.
[[nodiscard]] std::string show(const Partition& partition);

}  // namespace fuseplan
