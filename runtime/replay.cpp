#include <unordered_map>

#include "runtime/cuda_graph.hpp"
#include "runtime/graph_key.hpp"
#include "runtime/memory.hpp"

namespace fuseplan {

/// The first `size` of each list are the launches. The rest are kept for their storage, and to speed up a repeat.
struct Sequence::State {
  std::vector<std::shared_ptr<Executable::State>> owners;
  std::vector<BoundLaunch> launches;
  GraphKey key;
  std::size_t size = 0;
};

struct GraphCache::State {
  struct Entry {
    std::vector<std::shared_ptr<Executable::State>> owners;  ///< They keep the graph's kernels loaded.
    CudaGraph graph;
    std::int64_t last_use = 0;
  };

  [[nodiscard]] Result<void> launch(Sequence::State& sequence, const LaunchOptions& options);
  [[nodiscard]] CudaGraph& graph_for(const Sequence::State& sequence);

  const Device device;
  const std::size_t capacity;
  std::mutex mutex;  ///< For the rest.
  std::unordered_map<GraphKey, Entry, GraphKeyHash, GraphKeyEqual> entries;
  GraphCounts counts;
  Sequence single;
};

Sequence::Sequence() : state_(std::make_unique<State>()) {}
Sequence::Sequence(Sequence&& other) noexcept = default;
Sequence& Sequence::operator=(Sequence&& other) noexcept = default;
Sequence::~Sequence() = default;

void Sequence::clear() { state_->size = 0; }
std::size_t Sequence::size() const { return state_->size; }

Result<void> Sequence::add(const Executable& executable, Operands arguments, Operands results) {
  auto& [owners, launches, keys, size] = *state_;
  if (size == launches.size()) {
    owners.emplace_back();
    launches.emplace_back();
    keys.emplace_back();
  }
  BoundLaunch& launch = launches[size];
  if (owners[size] != executable.state()) {
    owners[size] = executable.state();
    launch = {};
  }
  BOOST_OUTCOME_TRY(executable.fusion().state().sourced(owners[size]->bind(launch, arguments, results)));
  const std::span<const Port> ports = launch.call.convention().ports;
  LaunchKey& key = keys[size++];
  key.fusion = launch.specialization;
  key.shapes.resize(ports.size());
  for (std::size_t at = 0; at < ports.size(); ++at) {
    const std::span<const std::int64_t> sizes = launch.call.sizes(ports[at]);
    key.shapes[at].reset();
    if (ports[at].shape) key.shapes[at].emplace(sizes.begin(), sizes.end());
  }
  return success();
}

CudaGraph& GraphCache::State::graph_for(const Sequence::State& sequence) {
  const auto key = std::span(sequence.key).first(sequence.size);
  auto found = entries.find(key);
  ++(found != entries.end() ? counts.hits : counts.misses);
  if (found == entries.end()) {
    if (entries.size() == capacity) {
      entries.erase(std::ranges::min_element(entries, {}, [](const auto& each) { return each.second.last_use; }));
      ++counts.evictions;
    }
    const auto owners = std::span(sequence.owners).first(sequence.size);
    found =
        entries
            .emplace(GraphKey(key.begin(), key.end()), Entry{{owners.begin(), owners.end()}, CudaGraph(device.state())})
            .first;
  }
  found->second.last_use = counts.hits + counts.misses;
  return found->second.graph;
}

Result<void> GraphCache::State::launch(Sequence::State& sequence, const LaunchOptions& options) {
  const Device::State& here = device.state();
  const Driver& driver = here.driver;
  const auto launches = std::span(sequence.launches).first(sequence.size);
  std::int64_t workspace_bytes = 0;
  for (const BoundLaunch& each : launches) workspace_bytes = std::max(workspace_bytes, each.packed.workspace_bytes);
  std::vector<std::shared_ptr<void>> loans;
  for (std::size_t at = 0; at < launches.size(); ++at) {
    const BoundLaunch& each = launches[at];
    if (sequence.owners[at]->device.state().context != here.context) {
      return usage_error("'{}' is in another CUDA context than the graph cache", each.call.convention().name);
    }
    if (each.variant->status != nullptr) {
      BOOST_OUTCOME_TRY(each.variant->status->check());
    }
    BOOST_OUTCOME_TRY(each.check_workspace(options, workspace_bytes));
    std::ranges::move(each.lend_host_tensors(driver), std::back_inserter(loans));
  }
  const InContext scope(here);
  CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_NONE;
  BOOST_OUTCOME_TRY(check(driver, driver.stream_is_capturing(options.stream, &capture), "launching a CUDA graph"));
  return with_workspace(here, workspace_bytes, options, [&](std::uint64_t workspace) -> Result<void> {
    if (capture != CU_STREAM_CAPTURE_STATUS_NONE) {
      for (BoundLaunch& each : launches) {
        BOOST_OUTCOME_TRY(each.start(driver, workspace, options.stream));
      }
      return success();
    }
    for (BoundLaunch& each : launches) each.variant->program().place_workspace(workspace, each.packed);
    CudaGraph& graph = graph_for(sequence);
    BOOST_OUTCOME_TRY(graph.follow(launches, counts));
    return graph.launch(options.stream);
  });
}

GraphCache::GraphCache(Device device, std::size_t capacity)
    : state_(new State{std::move(device), std::max<std::size_t>(capacity, 1)}) {}

Result<void> GraphCache::launch(Sequence& sequence, const LaunchOptions& options) const {
  const std::scoped_lock lock(state_->mutex);
  return state_->launch(sequence.state(), options);
}

Result<void> GraphCache::launch(const Executable& executable, Operands arguments, Operands results,
                                const LaunchOptions& options) const {
  const std::scoped_lock lock(state_->mutex);
  state_->single.clear();
  BOOST_OUTCOME_TRY(state_->single.add(executable, arguments, results));
  return state_->launch(state_->single.state(), options);
}

std::size_t GraphCache::size() const {
  const std::scoped_lock lock(state_->mutex);
  return state_->entries.size();
}

GraphCounts GraphCache::counts() const {
  const std::scoped_lock lock(state_->mutex);
  return state_->counts;
}

}  // namespace fuseplan
