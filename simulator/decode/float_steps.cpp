#include "simulator/decode/float_steps.hpp"

#include <cmath>
#include <fuseplan/adt/narrow_float.hpp>

namespace fuseplan::simulator {
namespace {

/// What `make` gives for the format of `type`, which it gets as a template argument so that the loops fold it in.
template <class F>
LaneOperation with_format(Type type, F make) {
  if (type.family == Family::bfloat) return make.template operator()<bf16_format>();
  if (type.family == Family::e4m3) return make.template operator()<e4m3_format>();
  if (type.family == Family::e5m2) return make.template operator()<e5m2_format>();
  return make.template operator()<f16_format>();
}

/// Rounds to nearest, then takes one step if that went the wrong way.
u32 encode_directed(FloatFormat format, double value, Rounding rounding, Overflow overflow) {
  const u32 nearest = encode_float(format, value, overflow);
  const double magnitude = std::abs(decode_float(format, nearest));
  const bool away_from_zero = rounding == (std::signbit(value) ? Rounding::down : Rounding::up);
  if (!away_from_zero) return magnitude > std::abs(value) ? nearest - 1 : nearest;
  const bool at_limit = overflow == Overflow::saturate && (nearest & ~format.sign_bit()) == format.largest();
  return magnitude < std::abs(value) && !at_limit ? nearest + 1 : nearest;
}

Slot as_double(Decoder& d, Slot value) {
  return value.wide ? value : d.apply(on<1, float>([](float a) { return double{a}; }), {value});
}

Slot encoded_narrow(Decoder& d, Slot value, Type type, Rounding rounding, bool finite) {
  const Slot overflow = d.constant(static_cast<u64>(finite ? Overflow::saturate : Overflow::to_infinity));
  if (rounding == Rounding::nearest) {
    const LaneOperation encode = with_format(type, []<FloatFormat format>() {
      return vectorized<double, u32>(
          [](double a, u32 beyond) { return encode_float(format, a, static_cast<Overflow>(beyond)); });
    });
    return d.apply(encode, {as_double(d, value), overflow});
  }
  const LaneOperation encode = with_format(type, []<FloatFormat format>() {
    return lane_by_lane<double, u32, u32>([](double a, u32 mode, u32 beyond) {
      return encode_directed(format, a, static_cast<Rounding>(mode), static_cast<Overflow>(beyond));
    });
  });
  return d.apply(encode, {as_double(d, value), d.constant(static_cast<u64>(rounding)), overflow});
}

Type type_of(Slot value) { return value.wide ? f64_type : f32_type; }

}  // namespace

Slot decoded_float(Decoder& d, Slot element, Type type) {
  if (type.bits >= 32) return element;
  const LaneOperation decode = with_format(
      type, []<FloatFormat format>() { return vectorized<u32>([](u32 bits) { return decode_float(format, bits); }); });
  return d.apply(decode, {element});
}

Slot encoded_float(Decoder& d, Slot value, Type type, Rounding rounding, bool finite) {
  if (type.bits < 32) return encoded_narrow(d, value, type, rounding, finite);
  if (type.bits == 64) return as_double(d, value);
  if (!value.wide) return value;
  return d.apply(on<1, double>([](double a) { return static_cast<float>(a); }), {value}, rounding);
}

Slot flushed(Decoder& d, Slot element, Type type) {
  const u64 sign = u64{1} << (type.bits - 1);
  const u32 fraction_bits = type.bits == 64 ? 52 : type.bits == 32 ? 23 : type.family == Family::bfloat ? 7 : 10;
  const u64 exponent = sign - (u64{1} << fraction_bits);
  const LaneOperation flush = on_bits<3>(type.element(), [](auto a, auto exponent_mask, auto sign_mask) {
    return (a & exponent_mask) == 0 ? a & sign_mask : a;
  });
  return d.apply(flush, {element, d.constant(exponent, element.wide), d.constant(sign, element.wide)});
}

Slot saturated_float(Decoder& d, Slot value) {
  return d.apply(on_floats<1>(type_of(value), []<class T>(T a) { return a > 0 ? (a < 1 ? a : T{1}) : T{0}; }), {value});
}

Slot rectified(Decoder& d, Slot value) {
  return d.apply(on_floats<1>(type_of(value), []<class T>(T a) { return a <= 0 ? T{0} : a; }), {value});
}

}  // namespace fuseplan::simulator
