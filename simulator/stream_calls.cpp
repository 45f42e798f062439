#include <algorithm>

#include "simulator/stream_rules.hpp"

// All work is over when the call that gave it returns, so synchronizing has only its rules to check.

namespace fuseplan::simulator {
namespace {

Refusal create_stream(State& state, CUstream* handle, unsigned flags) {
  if (flags > CU_STREAM_NON_BLOCKING) return invalid("the stream's flags are unknown");
  if (Refusal refusal = give(handle, new_handle<CUstream>(state))) return refusal;
  const StreamKind kind = flags == CU_STREAM_NON_BLOCKING ? StreamKind::non_blocking : StreamKind::blocking;
  state.streams.emplace(*handle, Stream{*handle, current_context(state), kind});
  return std::nullopt;
}

Refusal destroy_stream(State& state, CUstream handle) {
  if (state.streams.erase(handle) == 0) return no_such("stream");
  std::erase_if(state.captures, [&](const Capture& capture) { return capture.stream.handle == handle; });
  return std::nullopt;
}

Refusal synchronize_stream(State& state, CUstream handle) {
  Stream stream;
  if (Refusal refusal = use_stream(state, handle, stream)) return refusal;
  if (Refusal refusal = check_not_captured(state, stream, "cuStreamSynchronize")) return refusal;
  return check_unsafe_call(state, "cuStreamSynchronize");
}

Refusal create_event(State& state, CUevent* handle, unsigned /*flags*/) {
  return give_new(state, handle, state.events, Event{current_context(state)});
}

Refusal destroy_event(State& state, CUevent handle) {
  if (state.events.erase(handle) == 0) return no_such("event");
  return std::nullopt;
}

Refusal record_event(State& state, CUevent handle, CUstream stream_handle) {
  Event* event = look_up(state.events, handle);
  if (event == nullptr) return no_such("event");
  Stream stream;
  if (Refusal refusal = use_stream(state, stream_handle, stream)) return refusal;
  if (event->context != stream.context) {
    return fail_on(state, stream, {CUDA_ERROR_INVALID_HANDLE, "the event belongs to another context than the stream"});
  }
  const Capture* capture = capture_of(state, stream);
  event->captured_in = capture != nullptr ? capture->handle : nullptr;
  return std::nullopt;
}

Refusal synchronize_event(State& state, CUevent handle) {
  const Event* event = look_up(state.events, handle);
  if (event == nullptr) return no_such("event");
  const auto holds_event = [&](const Capture& capture) { return capture.handle == event->captured_in; };
  if (Refusal refusal = invalidate_captures(state, holds_event, CUDA_ERROR_CAPTURED_EVENT,
                                            "cuEventSynchronize was called on a captured event")) {
    return refusal;
  }
  return check_unsafe_call(state, "cuEventSynchronize");
}

Refusal elapsed_time(State& /*state*/, float* /*milliseconds*/, CUevent /*start*/, CUevent /*end*/) {
  return Fault{CUDA_ERROR_NOT_SUPPORTED, "the simulator gives no times"};
}

Refusal check_mode(CUstreamCaptureMode mode) {
  if (static_cast<unsigned>(mode) > CU_STREAM_CAPTURE_MODE_RELAXED) return invalid("the capture mode is unknown");
  return std::nullopt;
}

Refusal exchange_mode(State& state, CUstreamCaptureMode* mode) {
  if (mode == nullptr) return invalid("the pointer to the mode is null");
  if (Refusal refusal = check_mode(*mode)) return refusal;
  std::swap(*mode, calling_thread(state).capture_mode);
  return std::nullopt;
}

Refusal is_capturing(State& state, CUstream handle, CUstreamCaptureStatus* status) {
  Stream stream;
  if (Refusal refusal = find_stream(state, handle, stream)) return refusal;
  if (std::ranges::any_of(state.captures, [&](const Capture& capture) { return waits_for(stream, capture); })) {
    return Fault{CUDA_ERROR_STREAM_CAPTURE_IMPLICIT, "a blocking stream of this context is being captured"};
  }
  const Capture* capture = capture_of(state, stream);
  if (capture == nullptr) return give(status, CU_STREAM_CAPTURE_STATUS_NONE);
  return give(status, capture->invalidated_by ? CU_STREAM_CAPTURE_STATUS_INVALIDATED : CU_STREAM_CAPTURE_STATUS_ACTIVE);
}

Refusal begin_capture(State& state, CUstream handle, CUstreamCaptureMode mode) {
  Stream stream;
  if (Refusal refusal = find_stream(state, handle, stream)) return refusal;
  if (Refusal refusal = check_mode(mode)) return refusal;
  if (stream.kind == StreamKind::legacy) {
    return Fault{CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "the legacy stream cannot be captured"};
  }
  if (capture_of(state, stream) != nullptr) {
    return Fault{CUDA_ERROR_ILLEGAL_STATE, "the stream is already being captured"};
  }
  state.captures.push_back({stream, &calling_thread(state), mode, new_handle<CUgraph>(state)});
  return std::nullopt;
}

Refusal end_capture(State& state, CUstream handle, CUgraph* graph) {
  Stream stream;
  if (Refusal refusal = give(graph, nullptr)) return refusal;
  if (Refusal refusal = find_stream(state, handle, stream)) return refusal;
  Capture* capture = capture_of(state, stream);
  if (capture == nullptr) return Fault{CUDA_ERROR_ILLEGAL_STATE, "the stream is not being captured"};
  Refusal refusal = check_usable(state, stream);
  if (capture->mode != CU_STREAM_CAPTURE_MODE_RELAXED && capture->thread != &calling_thread(state)) {
    refusal = Fault{CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD, "only a relaxed capture may be ended by another thread"};
  }
  if (!refusal) {
    *graph = capture->handle;
    state.graph_results.merge(unfreed_allocations(capture->nodes));
    state.graphs.emplace(*graph, std::move(capture->nodes));
  }
  std::erase_if(state.captures, [&](const Capture& each) { return each.stream == stream; });
  return refusal;
}

}  // namespace

void add_stream_calls(Driver& table) {
  table.stream_create = entry<create_stream>;
  table.stream_destroy = entry<destroy_stream, Needs::no_fault>;
  table.stream_synchronize = entry<synchronize_stream, Needs::no_fault>;
  table.event_create = entry<create_event>;
  table.event_destroy = entry<destroy_event, Needs::no_fault>;
  table.event_record = entry<record_event, Needs::no_fault>;
  table.event_synchronize = entry<synchronize_event, Needs::no_fault>;
  table.event_elapsed_time = entry<elapsed_time, Needs::no_fault>;
  table.thread_exchange_stream_capture_mode = entry<exchange_mode, Needs::initialization>;
  table.stream_is_capturing = entry<is_capturing, Needs::no_fault>;
  table.stream_begin_capture = entry<begin_capture, Needs::no_fault>;
  table.stream_end_capture = entry<end_capture, Needs::no_fault>;
}

}  // namespace fuseplan::simulator
