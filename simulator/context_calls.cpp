#include "simulator/stream_rules.hpp"

namespace fuseplan::simulator {
namespace {

/// Memory from pools and graphs belongs to no context, and stays.
void destroy_contents(State& state, CUcontext context) {
  const auto is_inside = [&](const auto& entry) { return entry.second.context == context; };
  state.memory.release_all(context);
  std::erase_if(state.streams, is_inside);
  std::erase_if(state.events, is_inside);
  std::erase_if(state.functions, is_inside);
  std::erase_if(state.captures, [&](const Capture& capture) { return capture.stream.context == context; });
}

CUcontext primary_context(State& state, CUdevice gpu) {
  for (const auto& [handle, context] : state.contexts) {
    if (context.primary && context.gpu == gpu) return handle;
  }
  return state.contexts.emplace(new_handle<CUcontext>(state), Context{.gpu = gpu, .primary = true}).first->first;
}

Refusal retain_primary(State& state, CUcontext* context, CUdevice gpu) {
  if (Refusal refusal = check_ordinal(state, gpu)) return refusal;
  if (Refusal refusal = give(context, primary_context(state, gpu))) return refusal;
  ++state.contexts.at(*context).references;
  return std::nullopt;
}

/// The ordinal is not checked against the model, which may have lost the GPU since the context was retained.
Refusal release_primary(State& state, CUdevice gpu) {
  CUcontext context = primary_context(state, gpu);
  int& references = state.contexts.at(context).references;
  if (references == 0) return Fault{CUDA_ERROR_INVALID_CONTEXT, "the primary context is not retained"};
  if (--references == 0) destroy_contents(state, context);
  return std::nullopt;
}

Refusal push_context(State& state, CUcontext handle) {
  // A primary context may be made current before it is retained.
  const Context* context = look_up(state.contexts, handle);
  if (context == nullptr || (!context->primary && context->references == 0)) {
    return no_such("context", CUDA_ERROR_INVALID_CONTEXT);
  }
  calling_thread(state).contexts.push_back(handle);
  return std::nullopt;
}

Refusal pop_context(State& state, CUcontext* popped) {
  CUcontext context = current_context(state);
  if (context == nullptr) return check_context(state, context);
  if (popped != nullptr) *popped = context;
  calling_thread(state).contexts.pop_back();
  return std::nullopt;
}

Refusal get_current(State& state, CUcontext* context) { return give(context, current_context(state)); }

Refusal set_current(State& state, CUcontext context) {
  std::vector<CUcontext>& stack = calling_thread(state).contexts;
  const std::size_t depth = stack.size();
  if (Refusal refusal = context != nullptr ? push_context(state, context) : std::nullopt) return refusal;
  if (depth != 0) stack.erase(stack.begin() + depth - 1);
  return std::nullopt;
}

Refusal create_context(State& state, CUcontext* handle, CUexecAffinityParam* /*affinities*/, int affinity_count,
                       unsigned /*flags*/, CUdevice gpu) {
  if (Refusal refusal = check_ordinal(state, gpu)) return refusal;
  if (affinity_count != 0) return Fault{CUDA_ERROR_NOT_SUPPORTED, "the simulator lacks execution affinity"};
  if (Refusal refusal = give_new(state, handle, state.contexts, Context{.gpu = gpu, .references = 1})) return refusal;
  return push_context(state, *handle);
}

Refusal destroy_context(State& state, CUcontext handle) {
  Context* context = look_up(state.contexts, handle);
  if (context == nullptr || context->references == 0) return no_such("context", CUDA_ERROR_INVALID_CONTEXT);
  if (context->primary) return Fault{CUDA_ERROR_INVALID_CONTEXT, "a primary context is released, not destroyed"};
  context->references = 0;
  destroy_contents(state, handle);
  return current_context(state) == handle ? pop_context(state, nullptr) : std::nullopt;
}

Refusal get_context_device(State& state, CUdevice* gpu) {
  return give(gpu, state.contexts.at(current_context(state)).gpu);
}

Refusal synchronize_context(State& state) {
  const auto is_inside = [&](const Capture& capture) { return capture.stream.context == current_context(state); };
  if (Refusal refusal = invalidate_captures(state, is_inside, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
                                            "cuCtxSynchronize was called on a context with a stream being captured")) {
    return refusal;
  }
  return check_unsafe_call(state, "cuCtxSynchronize");
}

}  // namespace

void add_context_calls(Driver& table) {
  table.primary_ctx_retain = entry<retain_primary, Needs::initialization>;
  table.primary_ctx_release = entry<release_primary, Needs::initialization>;
  table.ctx_create = entry<create_context, Needs::no_fault>;
  table.ctx_destroy = entry<destroy_context, Needs::initialization>;
  table.ctx_push_current = entry<push_context, Needs::initialization>;
  table.ctx_pop_current = entry<pop_context, Needs::initialization>;
  table.ctx_get_current = entry<get_current, Needs::initialization>;
  table.ctx_set_current = entry<set_current, Needs::initialization>;
  table.ctx_get_device = entry<get_context_device>;
  table.ctx_synchronize = entry<synchronize_context>;
}

}  // namespace fuseplan::simulator
