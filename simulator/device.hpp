#pragma once

#include <map>
#include <mutex>
#include <thread>

#include "simulator/library.hpp"
#include "simulator/machine/launch.hpp"

namespace fuseplan::simulator {

/// Everything behind the driver table.
struct Device {
  std::mutex mutex;
  DeviceModel model;
  Options options;
  std::vector<LaunchCounters> counters;

  bool initialized = false;
  int context_references = 0;
  std::optional<Fault> sticky_fault;
  std::map<std::thread::id, std::string> last_faults;

  GlobalMemory memory;
  std::map<const void*, std::unique_ptr<Library>> libraries;  ///< By handle, as are the rest.
  std::map<const void*, Kernel*> kernels;
  std::map<const void*, std::unique_ptr<std::byte>> streams;
  std::map<const void*, std::unique_ptr<std::byte>> events;
};

[[nodiscard]] Device& the_device();

/// Whether the calling thread has the context current.
[[nodiscard]] bool& has_context();

/// The outcome of a driver call: nothing for success.
using Refusal = std::optional<Fault>;

/// What must come before a call.
enum class Needs : u8 { nothing, initialization, context };

[[nodiscard]] Refusal check_state(const Device& device, Needs needs);

/// Gives the status of a call, and keeps its message for `Driver::last_fault`.
CUresult conclude(Device& device, const Refusal& refusal);

/// Makes a driver call of a function that takes the device first.
template <auto function, Needs needs>
struct Entry;

template <class... Args, Refusal (*function)(Device&, Args...), Needs needs>
struct Entry<function, needs> {
  static CUresult call(Args... args) {
    Device& device = the_device();
    const std::scoped_lock lock(device.mutex);
    const Refusal refusal = check_state(device, needs);
    return conclude(device, refusal ? refusal : function(device, args...));
  }
};

template <auto function, Needs needs = Needs::context>
inline constexpr auto entry = Entry<function, needs>::call;

inline Fault invalid(std::string message) { return {CUDA_ERROR_INVALID_VALUE, std::move(message)}; }

/// Stores a call's result, as CUDA does, through a pointer that may be null by mistake.
template <class T, class Value>
Refusal give(T* result, Value value) {
  if (result == nullptr) return invalid("the pointer for the result is null");
  *result = value;
  return std::nullopt;
}

[[nodiscard]] Refusal check_ordinal(CUdevice ordinal);
[[nodiscard]] Refusal check_stream(const Device& device, CUstream stream);

// Each fills its part of the table.
void add_device_calls(Driver& table);
void add_memory_calls(Driver& table);
void add_kernel_calls(Driver& table);

}  // namespace fuseplan::simulator
