#pragma once

#include "simulator/state.hpp"

// Where a stream's work goes, and what a capture forbids. A check that refuses also invalidates the captures concerned.

namespace fuseplan::simulator {

/// Finds what `handle` stands for. The built-in streams are those of the current context.
[[nodiscard]] Refusal find_stream(State& state, CUstream handle, Stream& stream);

/// Null unless `stream` is being captured.
[[nodiscard]] Capture* capture_of(State& state, const Stream& stream);

/// Whether `stream` is a legacy stream that would wait for the captured one.
[[nodiscard]] bool waits_for(const Stream& stream, const Capture& capture);

/// Refuses if any capture is `concerned`, and invalidates each that is.
template <class Predicate>
Refusal invalidate_captures(State& state, Predicate concerned, CUresult status, std::string_view message) {
  Refusal refusal;
  for (Capture& capture : state.captures) {
    if (!concerned(capture)) continue;
    refusal = Fault{status, std::string(message)};
    if (!capture.invalidated_by) capture.invalidated_by = message;
  }
  return refusal;
}

/// Refuses the use of a stream whose capture is invalidated, or that would wait for a captured one.
[[nodiscard]] Refusal check_usable(State& state, const Stream& stream);

/// Finds a stream that is about to be used.
[[nodiscard]] Refusal use_stream(State& state, CUstream handle, Stream& stream);

/// Refuses `call` if `stream` is being captured.
[[nodiscard]] Refusal check_not_captured(State& state, const Stream& stream, std::string_view call);

/// Refuses `call`, whose effect a capture would miss, if the modes of the thread and of some capture forbid it.
[[nodiscard]] Refusal check_unsafe_call(State& state, std::string_view call);

/// Invalidates the capture of `stream`, if it has one, for `fault`, and returns that.
[[nodiscard]] Fault fail_on(State& state, const Stream& stream, Fault fault);

/// Does `work`, or adds it to the stream's capture.
[[nodiscard]] Refusal submit(State& state, const Stream& stream, Work work);

}  // namespace fuseplan::simulator
