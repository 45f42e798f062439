#include "simulator/machine/launch.hpp"

#include <algorithm>
#include <cfenv>
#include <cstring>
#include <numeric>

#include "simulator/machine/machine.hpp"
#include "simulator/special_registers.hpp"

namespace fuseplan::simulator {
namespace {

/// An order of 0 to count - 1 that needs no storage: a start, and a stride with no factor in common with the count.
class Order {
 public:
  /// A `seed` of 0 gives the natural order. Any other is advanced, for the next order.
  Order(u64 count, u64& seed) : count_(count) {
    if (seed == 0 || count < 2) return;
    position_ = next_random(seed) % count;
    do {
      stride_ = next_random(seed) % count;
    } while (std::gcd(stride_, count) != 1);
  }

  u64 next() { return std::exchange(position_, (position_ + stride_) % count_); }

 private:
  /// xorshift64*, whose state never becomes 0.
  static u64 next_random(u64& state) {
    state ^= state >> 12;
    state ^= state << 25;
    state ^= state >> 27;
    return std::rotl(state * 0x2545f4914f6cdd1d, 32);
  }

  u64 count_;
  u64 position_ = 0;
  u64 stride_ = 1;
};

void fill_parameter_constants(Machine& machine) {
  const Banks banks{{nullptr, machine.constants.data()}};
  for (const ParameterRead& read : machine.program.parameter_reads) {
    u64 value = 0;
    std::memcpy(&value, machine.parameters.data() + read.offset, read.type.bytes());
    value = extend_bits(value, read.type.bytes(), read.type.is_signed());
    for (u32 lane = 0; lane < warp_size; ++lane) banks.write(read.slot, lane, value);
  }
}

void build_cluster(Machine& machine) {
  const Launch& launch = machine.launch;
  const auto dynamic_offset = static_cast<u32>(round_up(machine.program.static_shared_bytes, shared_phase_bytes));
  machine.shared_variables.front() = {dynamic_offset, launch.dynamic_shared_bytes};
  const u64 shared_bytes = round_up(dynamic_offset + launch.dynamic_shared_bytes, line_bytes);

  const u64 warps = round_up(volume(launch.block), warp_size) / warp_size;
  for (u64 thread = 0; thread < warps * warp_size; ++thread)
    machine.thread_indices.push_back(point_at(thread, launch.block));
  machine.blocks.resize(volume(launch.cluster));
  machine.warps.resize(machine.blocks.size() * warps);
  for (u32 rank = 0; rank < machine.blocks.size(); ++rank) {
    Block& block = machine.blocks[rank];
    block.rank = rank;
    block.warps = std::span(machine.warps).subspan(rank * warps, warps);
    block.shared.resize(shared_bytes);
    block.lines.resize(shared_bytes / line_bytes);
    for (u32 index = 0; index < warps; ++index) {
      block.warps[index].block = &block;
      block.warps[index].index = index;
      block.warps[index].number = static_cast<u32>(rank * warps + index);
    }
  }
}

void reset_cluster(Machine& machine, u64 cluster) {
  const Dim3& grid = machine.launch.grid;
  const Dim3& size = machine.launch.cluster;
  const Dim3 corner = point_at(cluster, {grid[0] / size[0], grid[1] / size[1], grid[2] / size[2]});
  for (Block& block : machine.blocks) {
    const Dim3 within = point_at(block.rank, size);
    for (u32 axis = 0; axis < 3; ++axis) block.index[axis] = corner[axis] * size[axis] + within[axis];
    block.live_warps = static_cast<u32>(block.warps.size());
    block.last_remote_access = {};
    std::ranges::fill(block.lines, Line{});
    for (BlockBarrier& barrier : block.barriers) {
      if (barrier.arrived_warps != 0) barrier = {};
    }
  }
  for (Warp& warp : machine.warps) warp.state = WarpState::unstarted;
  machine.live_warps = static_cast<u32>(machine.warps.size());
  machine.cluster_barrier = {.missing_warps = machine.live_warps};
  machine.idle_polls = 0;
  if (machine.traffic) machine.traffic->begin_cluster();
}

void start_warp(Machine& machine, Warp& warp, const Clock& no_past) {
  const Launch& launch = machine.launch;
  if (machine.spare_storage.empty()) {
    machine.spare_storage.push_back({std::vector<Row>(machine.program.register_rows),
                                     std::vector<std::byte>(u64{machine.program.local_bytes} * warp_size)});
  }
  warp.storage = std::move(machine.spare_storage.back());
  machine.spare_storage.pop_back();
  warp.banks = {{warp.storage.registers.data(), machine.constants.data()}};

  const u32 first_thread = warp.index * warp_size;
  warp.live = ~0U >> (warp_size - std::min<u64>(volume(launch.block) - first_thread, warp_size));
  warp.state = WarpState::running;
  warp.ready.push_back({0, warp.live});
  warp.order.start(warp.number, no_past);
  warp.progress = {};
  warp.copies.clear();

  const WarpPlace place{.grid = launch.grid,
                        .block_size = launch.block,
                        .cluster_size = launch.cluster,
                        .block = warp.block->index,
                        .threads = &machine.thread_indices[first_thread],
                        .warp = warp.index,
                        .rank = warp.block->rank,
                        .dynamic_shared_bytes = launch.dynamic_shared_bytes,
                        .multiprocessors = launch.multiprocessors};
  for (const SpecialRegister& special : machine.program.special_registers) {
    const SpecialRegisterRule& rule = special_register_rules()[special.row_in_table];
    rule.fill(place, rule.axis, warp.banks.at(special.slot));
  }
}

void report_deadlock(Machine& machine) {
  Warp& warp = *std::ranges::find(machine.warps, WarpState::waiting, &Warp::state);
  const Path path = warp.parked.front();
  fail(step_at(machine, warp, path), first_lane(path.lanes), CUDA_ERROR_LAUNCH_FAILED, "deadlock",
       "every thread that has not exited waits at a barrier that cannot fill");
}

void run_cluster(Machine& machine, const Clock& no_past, u64& seed) {
  while (machine.live_warps != 0 && !machine.fault) {
    bool any_ran = false;
    Order order(machine.warps.size(), seed);
    for (std::size_t turn = 0; turn < machine.warps.size() && !machine.fault; ++turn) {
      Warp& warp = machine.warps[order.next()];
      if (warp.state == WarpState::unstarted) start_warp(machine, warp, no_past);
      if (warp.state != WarpState::running) continue;
      any_ran = true;
      run_warp(machine, warp);
      if (warp.state == WarpState::exited) machine.spare_storage.push_back(std::move(warp.storage));
    }
    if (!any_ran) report_deadlock(machine);
  }
  machine.races.finish_cluster();
}

/// Runs `blocks`, which are whole clusters.
void run_blocks(Machine& machine, BlockRange blocks, u64& seed) {
  if (machine.counters.blocks.count == 0) machine.counters.blocks.first = blocks.first;
  machine.counters.blocks.count += blocks.count;
  const Clock no_past = std::make_shared<const std::vector<u32>>(machine.warps.size());
  const u64 clusters = blocks.count / machine.blocks.size();
  Order order(clusters, seed);
  for (u64 done = 0; done < clusters && !machine.fault; ++done) {
    reset_cluster(machine, blocks.first / machine.blocks.size() + order.next());
    run_cluster(machine, no_past, seed);
  }
}

/// `range` cut to the grid and rounded out to the shortest runs of consecutive blocks that are whole clusters.
BlockRange whole_clusters(const Launch& launch, BlockRange range) {
  const auto [x, y, z] = launch.cluster;
  const u64 unit = z > 1 ? u64{launch.grid[0]} * launch.grid[1] * z : y > 1 ? u64{launch.grid[0]} * y : x;
  const u64 blocks = volume(launch.grid);
  if (range.first >= blocks || range.count == 0) return {std::min(range.first, blocks), 0};
  const u64 first = range.first / unit * unit;
  return {first, round_up(range.first + std::min(range.count, blocks - range.first), unit) - first};
}

/// The parts of `range` that are in none of `done`, which is sorted by first block.
std::vector<BlockRange> remaining(BlockRange range, const std::vector<BlockRange>& done) {
  std::vector<BlockRange> parts;
  const u64 end = range.first + range.count;
  u64 next = range.first;
  for (const BlockRange& other : done) {
    if (next < std::min(other.first, end)) parts.push_back({next, std::min(other.first, end) - next});
    next = std::max(next, other.first + other.count);
  }
  if (next < end) parts.push_back({next, end - next});
  return parts;
}

std::vector<RangeCounters> run_ranges(Machine& machine) {
  const std::vector<BlockRange> everything{{0, volume(machine.launch.grid)}};
  std::vector<RangeCounters> counters;
  std::vector<BlockRange> done;
  u64 seed = machine.options.shuffle_seed;
  for (const BlockRange& wanted : machine.options.blocks.empty() ? everything : machine.options.blocks) {
    const BlockRange range = whole_clusters(machine.launch, wanted);
    machine.counters = {.blocks = {range.first, 0}};
    if (machine.options.count) machine.traffic.emplace();
    for (const BlockRange& part : remaining(range, done)) run_blocks(machine, part, seed);
    if (machine.traffic) machine.counters.allocations = machine.traffic->totals();
    counters.push_back(machine.counters);
    done.insert(std::ranges::upper_bound(done, range.first, {}, &BlockRange::first), range);
  }
  return counters;
}

}  // namespace

LaunchOutcome run_launch(const Launch& launch, const Options& options, GlobalMemory& memory) {
  const Program& program = *launch.program;
  Machine machine{.launch = launch,
                  .program = program,
                  .options = options,
                  .memory = memory,
                  .launch_number = memory.begin_launch(),
                  .constants = program.constants,
                  .parameters = launch.parameters,
                  .shared_variables = program.shared_variables,
                  .last_allocations = std::vector<Allocation*>(program.code.size())};
  fill_parameter_constants(machine);
  build_cluster(machine);

  // The calling program may flush subnormals, trap or round another way.
  std::fenv_t callers_environment;
  std::fegetenv(&callers_environment);
  std::fesetenv(FE_DFL_ENV);
  std::vector<RangeCounters> ranges = run_ranges(machine);
  std::fesetenv(&callers_environment);
  return {machine.fault, {std::string(program.name), volume(launch.grid), std::move(ranges)}};
}

}  // namespace fuseplan::simulator
