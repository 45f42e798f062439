#pragma once

#include "codegen/partition/partition.hpp"
#include "codegen/plan/plan.hpp"
#include "codegen/schedule/schedule.hpp"

namespace fuseplan {

struct ScheduledPiece {
  const Piece* piece;
  Schedule schedule;
};

/// The pieces of one kernel, which run side by side.
using Launch = std::vector<ScheduledPiece>;

/// Puts pieces that don't wait for each other, and have blocks of one shape, into one launch. No launch weighs much
/// more than `argument_budget` bytes of arguments.
[[nodiscard]] std::vector<Launch> group_launches(std::vector<ScheduledPiece> pieces, const Graph& graph,
                                                 std::span<const Buffer> buffers, int argument_budget);

/// Each piece's schedule, a line each.
[[nodiscard]] std::string show(const std::vector<Launch>& launches);

/// Places the workspace buffers in `plan`. One that no later launch reads gives its space to the next that is written.
void place_workspace(std::span<const Launch> launches, std::span<const Buffer> buffers, Plan& plan);

}  // namespace fuseplan
