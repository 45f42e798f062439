#include "simulator/simulator.hpp"

#include <utility>

#include "simulator/state.hpp"

namespace fuseplan::simulator {
namespace {

std::shared_ptr<void> lend(std::uint64_t address, std::size_t bytes, bool writable) {
  return std::make_shared<Loan>(std::bit_cast<const void*>(address), bytes, writable);
}

std::string last_fault() {
  const std::scoped_lock lock(the_state().mutex);
  return calling_thread(the_state()).last_fault;
}

}  // namespace

const Driver& driver() {
  static const Driver table = [] {
    Driver filled{.image = ImageKind::ptx, .last_fault = last_fault, .lend = lend};
    add_device_calls(filled);
    add_context_calls(filled);
    add_stream_calls(filled);
    add_memory_calls(filled);
    add_pool_calls(filled);
    add_kernel_calls(filled);
    add_graph_calls(filled);
    return filled;
  }();
  return table;
}

void set_device_model(const DeviceModel& model) {
  const std::scoped_lock lock(the_state().mutex);
  the_state().model = model;
}

DeviceModel device_model() {
  const std::scoped_lock lock(the_state().mutex);
  return the_state().model;
}

void set_options(Options options) {
  const std::scoped_lock lock(the_state().mutex);
  the_state().options = std::move(options);
}

Options options() {
  const std::scoped_lock lock(the_state().mutex);
  return the_state().options;
}

std::vector<LaunchCounters> take_counters() {
  const std::scoped_lock lock(the_state().mutex);
  return std::exchange(the_state().counters, {});
}

CallCounts call_counts() {
  const std::scoped_lock lock(the_state().mutex);
  return the_state().calls;
}

LiveCounts live_counts() {
  State& state = the_state();
  const std::scoped_lock lock(state.mutex);
  return {state.graphs.size(), state.executable_graphs.size(), state.libraries.size(),
          state.memory.count(AllocationKind::device)};
}

void reset() {
  State& state = the_state();
  const std::scoped_lock lock(state.mutex);
  state.model = {};
  state.options = {};
  state.counters.clear();
  state.calls = {};
  state.captures.clear();
  state.sticky_fault.reset();
}

Loan::Loan(const void* address, std::size_t bytes, bool writable)
    : address_(address), bytes_(bytes), writable_(writable) {
  if (bytes_ == 0) return;
  const std::scoped_lock lock(the_state().mutex);
  the_state().memory.lend({reinterpret_cast<u64>(address_), bytes_, writable_});
}

Loan::Loan(Loan&& other) noexcept { *this = std::move(other); }

Loan& Loan::operator=(Loan&& other) noexcept {
  if (this == &other) return *this;
  end();
  address_ = other.address_;
  bytes_ = std::exchange(other.bytes_, 0);
  writable_ = other.writable_;
  return *this;
}

Loan::~Loan() { end(); }

void Loan::end() {
  if (bytes_ == 0) return;
  const std::scoped_lock lock(the_state().mutex);
  the_state().memory.take_back({reinterpret_cast<u64>(address_), std::exchange(bytes_, 0), writable_});
}

}  // namespace fuseplan::simulator
