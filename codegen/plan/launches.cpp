#include "codegen/plan/launches.hpp"

#include <algorithm>

#include "codegen/partition/cuts.hpp"

namespace fuseplan {

std::vector<Launch> group_launches(std::vector<ScheduledPiece> pieces, const Graph& graph,
                                   std::span<const Buffer> buffers, int argument_budget) {
  // Each piece adds to the time to compile and to the registers of all, and to the tests that a block makes to find its
  // own.
  constexpr std::size_t most_pieces = 16;
  std::vector<Launch> launches;
  std::vector<int> weights;
  for (ScheduledPiece& next : pieces) {
    const int weight = argument_weight(*next.piece, graph, buffers);
    std::size_t at = launches.size();
    for (std::size_t other = launches.size(); other-- > 0;) {
      if (launches[other][0].piece->level != next.piece->level) break;
      const Schedule& theirs = launches[other][0].schedule;
      const bool alike = theirs.threads == next.schedule.threads && theirs.cluster == next.schedule.cluster;
      if (alike && launches[other].size() < most_pieces && weights[other] + weight <= argument_budget) at = other;
    }
    if (at == launches.size()) {
      launches.emplace_back();
      weights.push_back(0);
    }
    launches[at].push_back(std::move(next));
    weights[at] += weight;
  }
  return launches;
}

std::string show(const std::vector<Launch>& launches) {
  std::string text;
  for (std::size_t at = 0; at < launches.size(); ++at) {
    for (const auto& [piece, schedule] : launches[at]) {
      text += fmt::format("launch {}: {} blocks of {}; {}\n", at + 1, show(schedule.blocks), schedule.threads,
                          describe(schedule));
    }
  }
  return text;
}

void place_workspace(std::span<const Launch> launches, std::span<const Buffer> buffers, Plan& plan) {
  struct Life {
    std::size_t first, last;
  };
  std::map<BufferId, Life> lives;
  std::vector<BufferId> order;
  for (std::size_t at = 0; at < launches.size(); ++at) {
    const auto touch = [&](BufferId id) {
      if (buffers[id].role != Role::workspace) return;
      if (lives.emplace(id, Life{at, at}).second) order.push_back(id);
      lives[id].last = at;
    };
    for (const auto& [piece, schedule] : launches[at]) {
      for (const Store& store : piece->stores) touch(store.buffer);
      for (ValueId id = 0; id < piece->formula.size(); ++id) {
        if (const auto* load = std::get_if<Load>(&piece->formula[id].form)) touch(load->buffer);
      }
    }
  }
  struct Region {
    DimExpr bytes;
    std::size_t busy_until;
  };
  std::vector<Region> regions;
  std::vector<std::size_t> homes;
  for (const BufferId id : order) {
    const DimExpr bytes = product(buffers[id].shape) * info(buffers[id].dtype).bytes;
    const auto is_free = [&](const Region& region) { return region.busy_until < lives[id].first; };
    auto home =
        std::ranges::find_if(regions, [&](const Region& region) { return is_free(region) && region.bytes == bytes; });
    if (home == regions.end()) home = std::ranges::find_if(regions, is_free);
    if (home == regions.end()) home = regions.insert(home, {bytes, 0});
    *home = {maximum(home->bytes, bytes), lives[id].last};
    homes.push_back(home - regions.begin());
    plan.workspace.push_back({buffers[id].name, 0, bytes});
  }
  std::vector<DimExpr> offsets;
  for (const Region& region : regions) {
    offsets.push_back(plan.workspace_bytes);
    plan.workspace_bytes = plan.workspace_bytes + workspace_alignment * ceil_divide(region.bytes, workspace_alignment);
  }
  for (std::size_t at = 0; at < homes.size(); ++at) plan.workspace[at].offset = offsets[homes[at]];
}

}  // namespace fuseplan
