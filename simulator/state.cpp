#include "simulator/state.hpp"

namespace fuseplan::simulator {

State& the_state() {
  // Never destroyed, so that other static objects can still free their memory as the process ends.
  static auto* state = new State;
  return *state;
}

Thread& calling_thread(State& state) {
  // The state owns it for the same reason: thread-local objects are destroyed before static ones.
  thread_local Thread* const thread = &state.threads.emplace_back();
  return *thread;
}

CUcontext current_context(State& state) {
  const std::vector<CUcontext>& stack = calling_thread(state).contexts;
  return stack.empty() ? nullptr : stack.back();
}

Refusal check_state(State& state, Needs needs) {
  if (needs == Needs::nothing) return std::nullopt;
  if (!state.initialized) return Fault{CUDA_ERROR_NOT_INITIALIZED, "cuInit has not been called"};
  if (needs == Needs::initialization) return std::nullopt;
  if (state.sticky_fault || needs == Needs::no_fault) return state.sticky_fault;
  return check_context(state, current_context(state));
}

Refusal check_ordinal(const State& state, CUdevice ordinal) {
  if (ordinal >= 0 && ordinal < state.model.gpus) return std::nullopt;
  return Fault{CUDA_ERROR_INVALID_DEVICE,
               fmt::format("there is no GPU {}; the simulator's count of GPUs is {}", ordinal, state.model.gpus)};
}

Refusal check_context(State& state, CUcontext context) {
  if (context == nullptr) return Fault{CUDA_ERROR_INVALID_CONTEXT, "no context is current on this thread"};
  const Context* found = look_up(state.contexts, context);
  if (found == nullptr) return no_such("context", CUDA_ERROR_INVALID_CONTEXT);
  if (found->references != 0) return std::nullopt;
  return Fault{CUDA_ERROR_CONTEXT_IS_DESTROYED,
               found->primary ? "the primary context was released" : "the context was destroyed"};
}

CUresult conclude(State& state, const Refusal& refusal) {
  if (!refusal) return CUDA_SUCCESS;
  calling_thread(state).last_fault = refusal->message;
  return refusal->status;
}

}  // namespace fuseplan::simulator
