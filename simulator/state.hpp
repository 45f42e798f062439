#pragma once

#include <map>
#include <mutex>
#include <set>

#include "simulator/library.hpp"
#include "simulator/work.hpp"

namespace fuseplan::simulator {

struct Thread {
  std::vector<CUcontext> contexts;  ///< A stack, with the current one last.
  CUstreamCaptureMode capture_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
  std::string last_fault;
};

/// It stays on record when it is destroyed, since it may still be current on some thread.
struct Context {
  CUdevice gpu = 0;
  bool primary = false;
  int references = 0;  ///< 0 while it is destroyed.
};

enum class StreamKind : u8 { legacy, blocking, non_blocking };

struct Stream {
  CUstream handle = nullptr;
  CUcontext context = nullptr;
  StreamKind kind = StreamKind::blocking;
  const Thread* thread = nullptr;  ///< Whose it is, if the handle is CU_STREAM_PER_THREAD.

  bool operator==(const Stream&) const = default;
};

struct Event {
  CUcontext context = nullptr;
  CUgraph captured_in = nullptr;  ///< If its last record went into a capture.
};

/// What a CUfunction stands for.
struct BoundKernel {
  CUkernel kernel = nullptr;
  CUcontext context = nullptr;

  bool operator==(const BoundKernel&) const = default;
};

struct Node {
  Work work;
  std::vector<CUgraphNode> dependencies;
};

/// Handles increase, so the nodes are in the order in which they were added.
using Graph = std::map<CUgraphNode, Node>;

/// The addresses that `graph` allocates and does not free.
[[nodiscard]] std::set<CUdeviceptr> unfreed_allocations(const Graph& graph);

struct ExecutableGraph {
  CUgraph source = nullptr;
  Graph nodes;
  std::vector<CUgraphNode> order;
  bool frees_on_launch = false;
};

struct Capture {
  Stream stream;
  const Thread* thread = nullptr;
  CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
  CUgraph handle = nullptr;
  Graph nodes;
  std::optional<std::string> invalidated_by;
};

/// Everything behind the driver table.
struct State {
  std::mutex mutex;
  DeviceModel model;
  Options options;
  std::vector<LaunchCounters> counters;
  CallCounts calls;

  bool initialized = false;
  std::optional<Fault> sticky_fault;
  std::list<Thread> threads;
  std::uintptr_t last_handle = 0x1000;  ///< Above the handles of the built-in streams.

  GlobalMemory memory;
  std::set<CUdeviceptr> graph_results;  ///< The allocations that captured graphs make and do not free.
  std::list<Capture> captures;
  std::map<CUcontext, Context> contexts;
  std::map<CUstream, Stream> streams;
  std::map<CUevent, Event> events;
  std::map<CUmemoryPool, CUdevice> pools;
  std::map<CUlibrary, std::unique_ptr<Library>> libraries;
  std::map<CUkernel, Kernel*> kernels;
  std::map<CUfunction, BoundKernel> functions;
  std::map<CUgraph, Graph> graphs;
  std::map<CUgraphExec, ExecutableGraph> executable_graphs;
};

[[nodiscard]] State& the_state();
[[nodiscard]] Thread& calling_thread(State& state);

/// The calling thread's context, or null.
[[nodiscard]] CUcontext current_context(State& state);

/// No handle is given twice, so a stale one is always refused.
template <class Handle>
Handle new_handle(State& state) {
  return reinterpret_cast<Handle>(++state.last_handle);  // NOLINT(performance-no-int-to-ptr): it is never followed.
}

/// What `handle` stands for, or null.
template <class Handle, class Object>
Object* look_up(std::map<Handle, Object>& objects, Handle handle) {
  const auto found = objects.find(handle);
  return found != objects.end() ? &found->second : nullptr;
}

/// The handle of `object`, which gets a new one if it has none.
template <class Handle, class Object>
Handle handle_of(State& state, std::map<Handle, Object>& objects, const Object& object) {
  for (const auto& [handle, known] : objects) {
    if (known == object) return handle;
  }
  return objects.emplace(new_handle<Handle>(state), object).first->first;
}

inline Fault invalid(std::string message) { return {CUDA_ERROR_INVALID_VALUE, std::move(message)}; }

inline Fault no_such(std::string_view what, CUresult status = CUDA_ERROR_INVALID_HANDLE) {
  return {status, fmt::format("the {} is not a live one", what)};
}

/// Stores a call's result, as CUDA does, through a pointer that may be null by mistake.
template <class T, class Value>
Refusal give(T* result, Value value) {
  if (result == nullptr) return invalid("the pointer for the result is null");
  *result = value;
  return std::nullopt;
}

/// Keeps `object` under a new handle, which is the call's result.
template <class Handle, class Object>
Refusal give_new(State& state, Handle* result, std::map<Handle, Object>& objects, Object object) {
  if (Refusal refusal = give(result, new_handle<Handle>(state))) return refusal;
  objects.emplace(*result, std::move(object));
  return std::nullopt;
}

/// What must come before a call. Each includes those before it.
enum class Needs : u8 { nothing, initialization, no_fault, context };

[[nodiscard]] Refusal check_state(State& state, Needs needs);
[[nodiscard]] Refusal check_ordinal(const State& state, CUdevice ordinal);
[[nodiscard]] Refusal check_context(State& state, CUcontext context);

/// Gives the status of a call, and keeps its message for `Driver::last_fault`.
CUresult conclude(State& state, const Refusal& refusal);

/// Makes a driver call of a function that takes the state first.
template <auto function, Needs needs>
struct Entry;

template <class... Args, Refusal (*function)(State&, Args...), Needs needs>
struct Entry<function, needs> {
  static CUresult call(Args... args) {
    State& state = the_state();
    const std::scoped_lock lock(state.mutex);
    const Refusal refusal = check_state(state, needs);
    return conclude(state, refusal ? refusal : function(state, args...));
  }
};

template <auto function, Needs needs = Needs::context>
inline constexpr auto entry = Entry<function, needs>::call;

// Each fills its part of the table.
void add_device_calls(Driver& table);
void add_context_calls(Driver& table);
void add_stream_calls(Driver& table);
void add_memory_calls(Driver& table);
void add_pool_calls(Driver& table);
void add_kernel_calls(Driver& table);
void add_graph_calls(Driver& table);

}  // namespace fuseplan::simulator
