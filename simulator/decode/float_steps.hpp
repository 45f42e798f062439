#pragma once

#include "simulator/decode/decoder.hpp"

// The steps that come before and after float operations. A value here is an f32 or, in a wide slot, an f64.

namespace fuseplan::simulator {

/// One element of `type`, exactly, as an f64 if it is one and otherwise as an f32.
[[nodiscard]] Slot decoded_float(Decoder& d, Slot element, Type type);

/// `value` rounded once to one element of `type`. With `finite`, too large a value gives the largest finite one.
[[nodiscard]] Slot encoded_float(Decoder& d, Slot value, Type type, Rounding rounding, bool finite = false);

/// One element of `type`, with zero of the same sign for a subnormal.
[[nodiscard]] Slot flushed(Decoder& d, Slot element, Type type);

/// `value` within [0, 1], with 0 for NaN.
[[nodiscard]] Slot saturated_float(Decoder& d, Slot value);

/// `value`, with 0 for anything negative.
[[nodiscard]] Slot rectified(Decoder& d, Slot value);

}  // namespace fuseplan::simulator
