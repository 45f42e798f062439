#include <algorithm>
#include <cfenv>
#include <fuseplan/adt/match.hpp>

#include "simulator/machine/machine.hpp"

namespace fuseplan::simulator {
namespace {

// Lanes that poll memory give way to others after this many polls, and are stuck after this many with no change.
constexpr u32 polls_per_turn = 64;
constexpr u32 most_idle_polls = 1U << 20;

constexpr std::array<u32, warp_size> lane_bits = [] {
  std::array<u32, warp_size> bits{};
  for (u32 lane = 0; lane < warp_size; ++lane) bits[lane] = 1U << lane;
  return bits;
}();

/// What lanes do after an instruction.
enum class Next : u8 { go_on, left_path, give_way };

LaneMask guard_lanes(const Instruction& instruction, const Banks& banks) {
  const u32* guard = banks.at(instruction.guard);
  LaneMask lanes = 0;
#pragma omp simd reduction(| : lanes)
  for (std::size_t lane = 0; lane < warp_size; ++lane) lanes |= guard[lane] != 0 ? lane_bits[lane] : 0;
  return instruction.guard_negated ? ~lanes : lanes;
}

template <class T>
void blend(T* target, const T* values, LaneMask lanes) {
#pragma omp simd
  for (std::size_t lane = 0; lane < warp_size; ++lane) {
    const T chosen = (lanes & lane_bits[lane]) != 0 ? ~T{0} : 0;
    target[lane] = (values[lane] & chosen) | (target[lane] & ~chosen);
  }
}

/// The slower way to compute, for some of the lanes or with directed rounding.
void compute_carefully(const Compute& compute, const Instruction& instruction, const Banks& banks, LaneMask lanes) {
  constexpr std::array modes{FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
  std::array<Row, 2> values;
  const bool directed = compute.rounding != Rounding::nearest;
  if (directed) std::fesetround(modes[static_cast<u32>(compute.rounding)]);
  compute.run(&instruction.operands[1], banks, values.data());
  if (directed) std::fesetround(FE_TONEAREST);
  const Slot result = instruction.operands[0];
  if (result.wide) {
    blend(banks.at<u64>(result), reinterpret_cast<const u64*>(values.data()), lanes);
  } else {
    blend(banks.at(result), values[0].lanes.data(), lanes);
  }
}

/// The PTX instructions from `place` to the thread's end, if they are only jumps and an exit.
std::optional<u32> distance_to_exit(const Program& program, u32 place) {
  u32 distance = 0;
  while (!program.code[place].guarded) {
    const Instruction& instruction = program.code[place];
    distance += instruction.counted;
    if (std::holds_alternative<Exit>(instruction.action)) return distance;
    const auto* branch = std::get_if<Branch>(&instruction.action);
    if (branch == nullptr || branch->target <= place) break;
    place = branch->target;
  }
  return std::nullopt;
}

/// Sends lanes to `path.place`. Lanes that return early leave at once, so that the rest are a whole warp again.
void diverge(Machine& machine, Warp& warp, Path path) {
  if (path.lanes == 0) return;
  const std::optional<u32> distance = distance_to_exit(machine.program, path.place);
  if (!distance || path.lanes == warp.live) return make_ready(warp, path);
  machine.counters.thread_instructions += u64{*distance} * std::popcount(path.lanes);
  warp.live &= ~path.lanes;
}

Next exit_lanes(const Step& step) {
  step.warp.live &= ~step.lanes;
  // A guarded exit is an early return. Reaching the end after other work, past a barrier, is not.
  if (step.instruction.guarded) return Next::left_path;
  for (const Path& path : step.warp.parked) {
    const Step parked = step_at(step.machine, step.warp, path);
    const auto* barrier = std::get_if<Barrier>(&parked.instruction.action);
    if (barrier == nullptr || !barrier->aligned) continue;
    fail(parked, first_lane(path.lanes), CUDA_ERROR_LAUNCH_FAILED, "divergent barrier",
         fmt::format("{} went round it and ran on to the end",
                     describe_thread(step.machine, step.warp, first_lane(step.lanes))));
  }
  return Next::left_path;
}

Next after_poll(const Step& step) {
  if (++step.machine.idle_polls > most_idle_polls) {
    fail(step, first_lane(step.lanes), CUDA_ERROR_LAUNCH_FAILED, "deadlock",
         "it keeps polling memory that no running thread changes; only the blocks of one cluster run together");
  }
  return ++step.warp.progress.polls % polls_per_turn == 0 ? Next::give_way : Next::go_on;
}

Next wait_for_others(const Step& step) {
  park(step.warp, {step.place, step.lanes});
  return Next::left_path;
}

Next run_collective(const Step& step) {
  if (try_collective(step)) return Next::go_on;
  wait_for_others(step);
  release_collectives(step.machine, step.warp);
  return Next::left_path;
}

Next execute(const Step& step) {
  Warp& warp = step.warp;
  Next next = Next::go_on;
  match(
      step.instruction.action,
      [&](const Compute& compute) { compute_carefully(compute, step.instruction, warp.banks, step.lanes); },
      [&](const Branch& branch) {
        diverge(step.machine, warp, {branch.target, step.lanes});
        next = Next::left_path;
      },
      [&](const Exit&) { next = exit_lanes(step); },  //
      [](const Nothing&) {},
      [&](const Trap&) { fail(step, first_lane(step.lanes), CUDA_ERROR_LAUNCH_FAILED, "trap", "the kernel gave up"); },
      [&](const Unknown& unknown) {
        fail(step, first_lane(step.lanes), CUDA_ERROR_ILLEGAL_INSTRUCTION, "unknown instruction",
             step.machine.program.messages[unknown.message]);
      },
      [&](const Load& load) {
        run_load(step, load.access);
        if (load.access.strong) next = after_poll(step);
      },
      [&](const Store& store) { run_store(step, store.access); },
      [&](const Atomic& atomic) {
        run_atomic(step, atomic);
        next = after_poll(step);
      },
      [&](const CopyAsync& copy) { start_copies(step, copy); },
      [&](const CommitCopies&) {
        for_each_lane(step.lanes, [&](u32 lane) { ++warp.progress.committed_groups[lane]; });
      },
      [&](const WaitForCopies& wait) { wait_for_copies(step, wait); },
      [&](const Collective&) { next = run_collective(step); },
      [&](const ActiveMask&) {
        for_each_lane(step.lanes, [&](u32 lane) { warp.banks.write(step.instruction.operands[0], lane, step.lanes); });
      },
      [&](const WarpBarrier&) { next = run_collective(step); },  //
      [&](const Barrier&) { next = wait_for_others(step); },     //
      [&](const Fence&) { warp.progress.fenced = warp.order.release(); });
  return next;
}

/// Runs the lanes with the lowest place until they catch up with others, split or stop. Gives the path of lanes that
/// give way.
std::optional<Path> run_first_path(Machine& machine, Warp& warp) {
  auto [place, lanes] = warp.ready.back();
  warp.ready.pop_back();
  const u32 limit = warp.ready.empty() ? ~0U : warp.ready.back().place;
  const Instruction* code = machine.program.code.data();
  const LaneMask live = warp.live;
  u64 executed = 0;
  LaneMask staying = lanes;
  Next next = Next::go_on;
  while (place < limit) {
    const Instruction& instruction = code[place++];
    executed += instruction.counted;
    const LaneMask active = instruction.guarded ? lanes & guard_lanes(instruction, warp.banks) : lanes;
    const auto* compute = std::get_if<Compute>(&instruction.action);
    if (compute != nullptr && active == live && compute->rounding == Rounding::nearest) [[likely]] {
      compute->run(&instruction.operands[1], warp.banks, warp.banks.at(instruction.operands[0]));
      continue;
    }
    // In a divergent warp either side of a conditional branch may be an early return, which `diverge` must see.
    const auto* branch = std::get_if<Branch>(&instruction.action);
    const bool may_return = branch != nullptr && instruction.guarded && lanes != live;
    if (branch != nullptr && active == lanes && !may_return) {
      place = branch->target;
    } else if (active != 0 || may_return) {
      next = execute({machine, warp, instruction, place - 1, active});
      if (next == Next::left_path) staying &= ~active;
      if (next != Next::go_on || machine.fault) break;
    }
  }
  machine.counters.warp_instructions += executed;
  machine.counters.thread_instructions += executed * std::popcount(lanes);
  if (next == Next::give_way) return Path{place, lanes};
  if (next == Next::left_path) {
    diverge(machine, warp, {place, staying});
  } else {
    make_ready(warp, {place, staying});
  }
  return std::nullopt;
}

}  // namespace

void make_ready(Warp& warp, Path path) {
  const auto at = std::ranges::find_if(warp.ready, [&](const Path& other) { return other.place <= path.place; });
  if (at != warp.ready.end() && at->place == path.place) {
    at->lanes |= path.lanes;
  } else {
    warp.ready.insert(at, path);
  }
}

void park(Warp& warp, Path path) {
  const auto at = std::ranges::find(warp.parked, path.place, &Path::place);
  if (at != warp.parked.end()) {
    at->lanes |= path.lanes;
  } else {
    warp.parked.push_back(path);
  }
}

void run_warp(Machine& machine, Warp& warp) {
  std::vector<Path> giving_way;
  while (warp.state == WarpState::running && !machine.fault) {
    if (warp.ready.empty()) release_collectives(machine, warp);
    if (!warp.ready.empty()) {
      if (const std::optional<Path> path = run_first_path(machine, warp)) giving_way.push_back(*path);
    } else if (!giving_way.empty()) {
      break;
    } else if (warp.live != 0) {
      arrive_at_barrier(machine, warp);
    } else {
      warp.state = WarpState::exited;
      leave_barriers(machine, warp);
    }
  }
  for (const Path& path : giving_way) make_ready(warp, path);
}

}  // namespace fuseplan::simulator
