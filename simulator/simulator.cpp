#include "simulator/simulator.hpp"

#include <utility>

#include "simulator/device.hpp"

namespace fuseplan::simulator {
namespace {

std::string last_fault() {
  const std::scoped_lock lock(the_device().mutex);
  return the_device().last_faults[std::this_thread::get_id()];
}

}  // namespace

Device& the_device() {
  // Never destroyed, so that other static objects can still free their memory as the process ends.
  static auto* device = new Device;
  return *device;
}

bool& has_context() {
  thread_local bool current = false;
  return current;
}

Refusal check_state(const Device& device, Needs needs) {
  if (needs == Needs::nothing) return std::nullopt;
  if (!device.initialized) return Fault{CUDA_ERROR_NOT_INITIALIZED, "cuInit has not been called"};
  if (needs == Needs::initialization) return std::nullopt;
  if (!has_context()) return Fault{CUDA_ERROR_INVALID_CONTEXT, "no context is current on this thread"};
  if (device.context_references == 0) return Fault{CUDA_ERROR_CONTEXT_IS_DESTROYED, "the primary context was released"};
  return device.sticky_fault;
}

CUresult conclude(Device& device, const Refusal& refusal) {
  if (!refusal) return CUDA_SUCCESS;
  device.last_faults[std::this_thread::get_id()] = refusal->message;
  return refusal->status;
}

const Driver& driver() {
  static const Driver table = [] {
    Driver filled{.image = ImageKind::ptx, .last_fault = last_fault};
    add_device_calls(filled);
    add_memory_calls(filled);
    add_kernel_calls(filled);
    return filled;
  }();
  return table;
}

void set_device_model(const DeviceModel& model) {
  const std::scoped_lock lock(the_device().mutex);
  the_device().model = model;
}

DeviceModel device_model() {
  const std::scoped_lock lock(the_device().mutex);
  return the_device().model;
}

void set_options(Options options) {
  const std::scoped_lock lock(the_device().mutex);
  the_device().options = std::move(options);
}

Options options() {
  const std::scoped_lock lock(the_device().mutex);
  return the_device().options;
}

std::vector<LaunchCounters> take_counters() {
  const std::scoped_lock lock(the_device().mutex);
  return std::exchange(the_device().counters, {});
}

void reset() {
  Device& device = the_device();
  const std::scoped_lock lock(device.mutex);
  device.model = {};
  device.options = {};
  device.counters.clear();
  device.sticky_fault.reset();
}

}  // namespace fuseplan::simulator
