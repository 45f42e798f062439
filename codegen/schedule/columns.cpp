#include <algorithm>

#include "codegen/partition/split_reductions.hpp"
#include "codegen/schedule/survey.hpp"

namespace fuseplan {
namespace {

/// The threads of a warp that take neighbouring rows.
int threads_across(const Survey& survey, const DimExpr& vectors) {
  static constexpr std::array<std::int64_t, 4> few{2, 4, 8, 16};
  if (const auto bucket = survey.oracle.bucket(vectors, few)) return static_cast<int>(*bucket);
  // With no parts to spread over the GPU, narrower blocks make more of them.
  const bool scarce = survey.frame.segment == 0 && survey.oracle.at_most(vectors, 32LL * survey.target.multiprocessors);
  return scarce ? 8 : 32;
}

}  // namespace

Schedule schedule_columns(const Survey& survey) {
  const Frame& frame = survey.frame;
  Oracle& oracle = survey.oracle;
  Schedule schedule;
  schedule.layout = Layout::columns;
  schedule.elements = survey.elements(frame.swept);
  schedule.sweeps = arrange_sweeps(survey.piece, survey.buffers, keep_in_shared_above);
  schedule.blocked = schedule.sweeps.has_scan;

  // Each lane has accumulators of its own, in registers.
  constexpr int most_accumulators = 48;
  int folds = 0;
  for (const Sweep& sweep : schedule.sweeps.passes) folds += static_cast<int>(sweep.folds.size());
  const Walk by_step = schedule.elements.in_vectors({column_coordinate, frame.length}, step_coordinate, 1);
  for (int lanes = schedule.blocked ? 1 : survey.widest_lanes;; lanes /= 2) {
    if (lanes > 1 && (lanes * folds > most_accumulators || !oracle.multiple(frame.rows, lanes))) continue;
    schedule.walk = by_step.in_vectors({row_coordinate, frame.rows}, row_coordinate, lanes);
    const auto in_vectors = [&](ValueId id) {
      return survey.in_vectors(schedule.walk, survey.load(id).address, survey.load(id).buffer);
    };
    if (lanes == 1 || std::ranges::any_of(survey.big_loads, in_vectors)) break;
  }

  const DimExpr vectors = floor_divide(frame.rows, schedule.walk.lanes);
  const bool is_short = frame.segment == 0 && oracle.at_most(frame.length, short_fold);
  schedule.row_threads = is_short ? 1 : block_threads / threads_across(survey, vectors);
  schedule.segment = frame.segment != 0 ? frame.segment : frame.length;
  schedule.parts = frame.segment != 0 ? ceil_divide(frame.length, frame.segment) : 1;
  schedule.blocks = schedule.parts * ceil_divide(vectors, schedule.rows_per_block());
  schedule.long_sums = !is_short && !oracle.at_most(schedule.segment, longest_chain * schedule.row_threads);

  // What later sweeps use again stays in shared memory while two blocks of it fit a multiprocessor.
  for (const ValueId id : schedule.sweeps.reused) schedule.sweeps.passes[0].kept.push_back(id);
  const std::int64_t bytes = 1LL * survey.kept_bytes(schedule.sweeps) * schedule.walk.lanes * block_threads;
  const std::int64_t room = survey.target.shared_bytes / 2 - fold_shared_bytes;
  if (bytes > 0 && !oracle.at_most(schedule.segment, (room / bytes - 1) * schedule.row_threads)) {
    for (Sweep& sweep : schedule.sweeps.passes) sweep.kept.clear();
  }
  return schedule;
}

}  // namespace fuseplan
