#include "inspect/profile.hpp"

#include <algorithm>
#include <numeric>

#include "codegen/graph/match_shapes.hpp"
#include "inspect/example.hpp"
#include "inspect/fewest_bytes.hpp"
#include "inspect/simulated.hpp"
#include "simulator/simulator.hpp"

namespace fuseplan {
namespace {

/// A launch on tensors of its own.
struct Trial {
  std::vector<DeviceMemory> memory;
  PreparedLaunch launch;
};

/// Repeats a run of random values over the first `filled` bytes of each input. The simulator's sample of blocks seldom
/// reads further, and its untouched memory is zeros that cost nothing.
Result<Trial> set_up(Executable& executable, Arguments arguments, std::int64_t filled) {
  constexpr std::int64_t random_elements = 65521;
  const Device& device = executable.device();
  const Driver& driver = device.driver();
  Trial trial;
  BOOST_OUTCOME_TRY(const Bindings bindings, match_shapes(executable.graph(), arguments));
  BOOST_OUTCOME_TRY(TensorViews results, result_forms(executable.graph(), bindings));
  const auto allocate = [&](TensorView& tensor) -> Result<std::int64_t> {
    BOOST_OUTCOME_TRY(const std::int64_t bytes, byte_size(tensor.dtype, tensor.shape));
    BOOST_OUTCOME_TRY(trial.memory.emplace_back(), device.allocate(bytes));
    tensor.address = trial.memory.back().address();
    return bytes;
  };
  for (auto& [name, result] : results) {
    BOOST_OUTCOME_TRY(allocate(result));
  }
  for (auto& [name, argument] : arguments) {
    auto* tensor = std::get_if<TensorView>(&argument);
    if (tensor == nullptr) continue;
    BOOST_OUTCOME_TRY(const std::int64_t bytes, allocate(*tensor));
    if (bytes == 0) continue;
    BOOST_OUTCOME_TRY(const HostTensor run,
                      random_tensor(executable.graph(), bindings, name, *tensor, random_elements));
    BOOST_OUTCOME_TRY(
        check(driver, driver.memcpy_htod(tensor->address, run.data.data(), run.data.size()), "filling " + name));
    for (std::int64_t done = std::ssize(run.data); done < std::min(bytes, filled); done *= 2) {
      BOOST_OUTCOME_TRY(check(driver,
                              driver.memcpy_dtod(tensor->address + done, tensor->address, std::min(done, bytes - done)),
                              "filling " + name));
    }
  }
  BOOST_OUTCOME_TRY(trial.launch, executable.prepare(arguments, results));
  return trial;
}

Result<simulator::RangeCounters> count_blocks(const Executable& executable, const PreparedLaunch& launch,
                                              std::size_t kernel, std::int64_t first, std::int64_t count) {
  const simulator::Options before = simulator::options();
  simulator::set_options({.check_races = false,
                          .check_uninitialized = false,
                          .count = true,
                          .blocks = {{static_cast<std::uint64_t>(first), static_cast<std::uint64_t>(count)}}});
  const Result<void> started = executable.start(launch, kernel);
  simulator::set_options(before);
  BOOST_OUTCOME_TRY(started);
  BOOST_OUTCOME_TRY(check(executable.device().driver(), executable.device().driver().ctx_synchronize(), "profiling"));
  return simulator::take_counters().back().ranges.front();
}

/// One allocation's traffic over a whole launch.
struct Traffic {
  double size = 0, read = 0, written = 0;
  double loaded = 0, loaded_wide = 0, stored = 0, stored_wide = 0;

  void add(const simulator::AllocationCounters& counted, double scale) {
    constexpr double sector = 32;
    const auto scaled = [&](std::uint64_t count) { return scale * static_cast<double>(count); };
    size = std::ceil(static_cast<double>(counted.size) / sector) * sector;
    read += sector * scaled(counted.sectors_read + counted.sectors_reread);
    written += sector * scaled(counted.sectors_written);
    loaded += scaled(std::reduce(counted.bytes_loaded.begin(), counted.bytes_loaded.end()));
    stored += scaled(std::reduce(counted.bytes_stored.begin(), counted.bytes_stored.end()));
    loaded_wide += scaled(counted.bytes_loaded.back());
    stored_wide += scaled(counted.bytes_stored.back());
  }
};

void sum_up(const std::map<CUdeviceptr, Traffic>& traffic, const Target& target, KernelProfile& profile) {
  double largest = 0;
  for (const auto& [base, each] : traffic) largest = std::max(largest, each.size);
  Traffic big;
  for (const auto& [base, each] : traffic) {
    profile.bytes_read += 2 * each.size < target.l2_bytes ? std::min(each.read, each.size) : each.read;
    profile.bytes_written += std::min(each.written, each.size);
    if (16 * each.size < largest) continue;
    big.loaded += each.loaded;
    big.loaded_wide += each.loaded_wide;
    big.stored += each.stored;
    big.stored_wide += each.stored_wide;
  }
  if (big.loaded > 0) profile.wide_loads = big.loaded_wide / big.loaded;
  if (big.stored > 0) profile.wide_stores = big.stored_wide / big.stored;
}

Result<KernelProfile> count_kernel(const Executable& executable, const PreparedLaunch& launch, std::size_t at) {
  // About a tenth of a second for each piece.
  constexpr std::uint64_t sample_instructions = 100'000'000;
  const Plan& plan = launch.variant->plan;
  const Kernel& kernel = plan.kernels[at];
  KernelProfile profile{kernel.name, resources_of(launch.variant->module, kernel.name)};
  std::map<CUdeviceptr, Traffic> traffic;
  for (const PieceSummary& piece : kernel.pieces) {
    BOOST_OUTCOME_TRY(const std::int64_t blocks, evaluate(piece.blocks, launch.bindings));
    const std::int64_t first = std::exchange(profile.blocks, profile.blocks + blocks);
    if (blocks == 0) continue;
    BOOST_OUTCOME_TRY(const auto probe, count_blocks(executable, launch, at, first, 1));
    const auto affordable =
        static_cast<std::int64_t>((sample_instructions / probe.thread_instructions + 2) * probe.blocks.count);
    BOOST_OUTCOME_TRY(const auto sample, count_blocks(executable, launch, at, first, std::min(blocks, affordable)));
    const double scale = static_cast<double>(blocks) / static_cast<double>(sample.blocks.count);
    profile.sampled_blocks += static_cast<std::int64_t>(sample.blocks.count);
    profile.instructions += scale * static_cast<double>(sample.thread_instructions);
    profile.bank_conflicts += scale * static_cast<double>(sample.bank_conflicts);
    for (const auto& allocation : sample.allocations) traffic[allocation.base].add(allocation, scale);
  }
  sum_up(traffic, plan.target, profile);
  return profile;
}

/// The median seconds that `work` takes on the GPU, when it is started many times in a row.
Result<double> median_seconds(const Driver& driver, const std::function<Result<void>()>& work) {
  constexpr int rounds = 9;
  constexpr int repeats = 20;
  std::array<CUevent, 2> events{};
  for (CUevent& event : events) {
    BOOST_OUTCOME_TRY(check(driver, driver.event_create(&event, CU_EVENT_DEFAULT), "timing"));
  }
  const std::shared_ptr<void> release(nullptr, [&](void*) { std::ranges::for_each(events, driver.event_destroy); });
  std::array<float, rounds> milliseconds{};
  for (float& elapsed : milliseconds) {
    BOOST_OUTCOME_TRY(check(driver, driver.event_record(events[0], nullptr), "timing"));
    for (int repeat = 0; repeat < repeats; ++repeat) {
      BOOST_OUTCOME_TRY(work());
    }
    BOOST_OUTCOME_TRY(check(driver, driver.event_record(events[1], nullptr), "timing"));
    BOOST_OUTCOME_TRY(check(driver, driver.event_synchronize(events[1]), "timing"));
    BOOST_OUTCOME_TRY(check(driver, driver.event_elapsed_time(&elapsed, events[0], events[1]), "timing"));
  }
  std::ranges::sort(milliseconds);
  return 1e-3 * milliseconds[rounds / 2] / repeats;
}

}  // namespace

Result<Profile> count_launch(const Graph& graph, const Target& target, const Arguments& arguments) {
  constexpr std::int64_t filled = 16 << 20;
  BOOST_OUTCOME_TRY(auto device, open_simulator(target));
  Executable executable(graph, std::move(device), {.target = target});
  BOOST_OUTCOME_TRY(const Trial trial, set_up(executable, arguments, filled));
  Profile profile{target, {}, fewest_bytes(graph, trial.launch.bindings)};
  for (std::size_t at = 0; at < trial.launch.kernels.size(); ++at) {
    BOOST_OUTCOME_TRY(KernelProfile kernel, count_kernel(executable, trial.launch, at));
    profile.bytes += kernel.bytes_read + kernel.bytes_written;
    profile.instructions += kernel.instructions;
    profile.kernels.push_back(std::move(kernel));
  }
  return profile;
}

Result<void> time_launch(const Graph& graph, std::shared_ptr<Device> device, const Arguments& arguments,
                         Profile& profile) {
  const Driver& driver = device->driver();
  Executable executable(graph, device);
  {
    BOOST_OUTCOME_TRY(const Trial trial, set_up(executable, arguments, INT64_MAX));
    BOOST_OUTCOME_TRY(profile.seconds, median_seconds(driver, [&] { return executable.start(trial.launch); }));
  }
  const std::int64_t half = std::max<std::int64_t>(static_cast<std::int64_t>(profile.fewest_bytes) / 32 * 16, 16);
  BOOST_OUTCOME_TRY(const DeviceMemory both, device->allocate(2 * half));
  BOOST_OUTCOME_TRY(check(driver, driver.memset_d8(both.address(), 0x3c, half), "timing a copy"));
  BOOST_OUTCOME_TRY(profile.copy_seconds, median_seconds(driver, [&] {
                      return check(driver,
                                   driver.memcpy_dtod_async(both.address() + half, both.address(), half, nullptr),
                                   "timing a copy");
                    }));
  profile.gpu = device->name();
  return success();
}

}  // namespace fuseplan
