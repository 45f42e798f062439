#include "simulator/stream_rules.hpp"

#include <algorithm>

namespace fuseplan::simulator {

Refusal find_stream(State& state, CUstream handle, Stream& stream) {
  if (const Stream* created = look_up(state.streams, handle)) {
    stream = *created;
    return std::nullopt;
  }
  if (handle == nullptr || handle == CU_STREAM_LEGACY) {
    stream = {CU_STREAM_LEGACY, current_context(state), StreamKind::legacy};
  } else if (handle == CU_STREAM_PER_THREAD) {
    stream = {handle, current_context(state), StreamKind::blocking, &calling_thread(state)};
  } else {
    return no_such("stream");
  }
  return check_context(state, stream.context);
}

Capture* capture_of(State& state, const Stream& stream) {
  const auto found = std::ranges::find(state.captures, stream, &Capture::stream);
  return found != state.captures.end() ? &*found : nullptr;
}

bool waits_for(const Stream& stream, const Capture& capture) {
  return stream.kind == StreamKind::legacy && capture.stream.kind == StreamKind::blocking &&
         capture.stream.context == stream.context;
}

Refusal check_usable(State& state, const Stream& stream) {
  if (const Capture* capture = capture_of(state, stream); capture != nullptr && capture->invalidated_by) {
    return Fault{CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, "earlier in the capture, " + *capture->invalidated_by};
  }
  return invalidate_captures(
      state, [&](const Capture& capture) { return waits_for(stream, capture); }, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT,
      "the legacy stream was used while a blocking stream of its context was being captured");
}

Refusal use_stream(State& state, CUstream handle, Stream& stream) {
  if (Refusal refusal = find_stream(state, handle, stream)) return refusal;
  return check_usable(state, stream);
}

Refusal check_not_captured(State& state, const Stream& stream, std::string_view call) {
  if (capture_of(state, stream) == nullptr) return std::nullopt;
  return fail_on(
      state, stream,
      {CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, fmt::format("{} was called on a stream being captured", call)});
}

Refusal check_unsafe_call(State& state, std::string_view call) {
  const Thread& thread = calling_thread(state);
  if (state.captures.empty() || thread.capture_mode == CU_STREAM_CAPTURE_MODE_RELAXED) return std::nullopt;
  const auto forbids = [&](const Capture& capture) {
    if (capture.thread == &thread) return capture.mode != CU_STREAM_CAPTURE_MODE_RELAXED;
    return capture.mode == CU_STREAM_CAPTURE_MODE_GLOBAL && thread.capture_mode == CU_STREAM_CAPTURE_MODE_GLOBAL;
  };
  return invalidate_captures(
      state, forbids, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
      fmt::format("{} was called during a capture, by a thread whose mode is not relaxed", call));
}

Fault fail_on(State& state, const Stream& stream, Fault fault) {
  if (Capture* capture = capture_of(state, stream); capture != nullptr && !capture->invalidated_by) {
    capture->invalidated_by = fault.message;
  }
  return fault;
}

Refusal submit(State& state, const Stream& stream, Work work) {
  Capture* capture = capture_of(state, stream);
  if (capture == nullptr) return perform(state, work);
  Node node{std::move(work)};
  if (!capture->nodes.empty()) node.dependencies.push_back(capture->nodes.rbegin()->first);
  capture->nodes.emplace(new_handle<CUgraphNode>(state), std::move(node));
  return std::nullopt;
}

}  // namespace fuseplan::simulator
