// A piece whose loads run across its stores: one pass fills a tile in shared memory, and another drains it.

#include "codegen/emit/sweeper.hpp"

namespace fuseplan {

void write_tiles(const KernelContext& kernel, const Piece& piece, const Schedule& schedule) {
  Writer& writer = kernel.writer;
  const Tiling& tiling = schedule.tiling;
  const QuotientRemainder across = divide_index(coordinate(block_coordinate, schedule.blocks), tiling.column_tiles);
  const QuotientRemainder down = divide_index(across.quotient, tiling.row_tiles);
  writer.define(tile_column_coordinate, "tile_column", across.remainder);
  writer.define(tile_row_coordinate, "tile_row", down.remainder);
  writer.define(row_coordinate, "batch", down.quotient);

  const auto course_of = [&](const TilePass& pass) {
    Course course{pass.walk, coordinate(thread_coordinate, block_threads), block_threads, pass.slots};
    // The lanes of a vector are inside the tensor together.
    Walk first_lane = pass.walk;
    first_lane.stages.push_back({{lane_coordinate, 0}});
    for (const Index& condition : pass.conditions)
      course.conditions.push_back(first_lane.place(condition, writer.oracle));
    return course;
  };
  const Course fill = course_of(tiling.fill);
  const Course drain = course_of(tiling.drain);

  Sweeper filler(kernel, piece, block_threads);
  filler.preload(fill, tiling.crossing);
  std::vector<std::string> tiles;
  for (const ValueId id : tiling.crossing) {
    const std::string space =
        writer.reserve_shared((tiling.elements * info(piece.formula[id].dtype).bytes + 15) / 16 * 16LL);
    tiles.push_back(writer.name(filler.values.hint_for(id) + "_tile"));
    writer.line("{0}* const {1} = reinterpret_cast<{0}*>({2});", filler.values.type_of(id), tiles.back(), space);
  }
  filler.sweep(fill, [&] {
    const std::string cell = writer.index(filler.values.place(tiling.fill.shared)).text;
    for (std::size_t at = 0; at < tiles.size(); ++at) {
      filler.values.for_each_lane(
          fmt::format("{}[{}] = {};", tiles[at], cell, filler.values.value(tiling.crossing[at]).text));
    }
  });

  Sweeper drainer(kernel, piece, block_threads);
  drainer.preload(drain, schedule.preloaded);
  writer.line("__syncthreads();");
  for (std::size_t at = 0; at < tiles.size(); ++at) {
    drainer.hold(tiling.crossing[at], [&, at] {
      Expr element;
      element.text =
          fmt::format("{}[{}]", tiles[at], element.use(writer.index(drainer.values.place(tiling.drain.shared))));
      return element;
    });
  }
  drainer.sweep(drain, [&] { drainer.values.store(schedule.sweeps.passes[0].stores); });
}

}  // namespace fuseplan
