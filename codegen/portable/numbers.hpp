// The host's arithmetic on sizes and numbers. An exported launcher holds a copy, so it is plain C++17.
#pragma once

#include <cmath>
#include <cstdint>
#include <fuseplan/dtype.hpp>

namespace fuseplan::portable {

// Operations on sizes, which say whether they have a result.

inline bool add(std::int64_t a, std::int64_t b, std::int64_t& result) { return !__builtin_add_overflow(a, b, &result); }

inline bool multiply(std::int64_t a, std::int64_t b, std::int64_t& result) {
  return !__builtin_mul_overflow(a, b, &result);
}

inline bool is_power_of_two(std::int64_t n) { return n > 0 && (n & (n - 1)) == 0; }

inline bool floor_divide(std::int64_t a, std::int64_t b, std::int64_t& result) {
  if (b == 0 || (b == -1 && a == INT64_MIN)) return false;
  result = is_power_of_two(b) ? a >> __builtin_ctzll(b) : a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
  return true;
}

inline bool modulo(std::int64_t a, std::int64_t b, std::int64_t& result) {
  if (b == 0) return false;
  result = is_power_of_two(b) ? a & (b - 1) : b == -1 ? 0 : a % b + (a % b != 0 && (a < 0) != (b < 0) ? b : 0);
  return true;
}

inline bool minimum(std::int64_t a, std::int64_t b, std::int64_t& result) {
  result = a < b ? a : b;
  return true;
}

inline bool maximum(std::int64_t a, std::int64_t b, std::int64_t& result) {
  result = a < b ? b : a;
  return true;
}

inline bool broadcast(std::int64_t a, std::int64_t b, std::int64_t& result) {
  result = a == 1 ? b : a;
  return a == b || a == 1 || b == 1;
}

// Granlund and Montgomery's division, for dividends below 2^(bits - 1). A divisor of 0 belongs to an empty loop, and
// one too large for the type to a value that is never used; both get the numbers for 1.

inline std::int64_t divisor_shift(int bits, std::int64_t divisor) {
  return divisor <= 1 || divisor >> (bits - 1) != 0 ? 0 : 64 - __builtin_clzll(divisor - 1);
}

inline std::int64_t divisor_multiplier(int bits, std::int64_t divisor) {
  const std::int64_t shift = divisor_shift(bits, divisor);
  if (shift == 0) return 1;
  const auto excess = static_cast<__uint128_t>((1ULL << shift) - divisor);
  return static_cast<std::int64_t>((excess << bits) / static_cast<std::uint64_t>(divisor) + 1);
}

// What the table of operations needs beyond <cmath>.

constexpr std::uint64_t wrapping(std::int64_t value) { return static_cast<std::uint64_t>(value); }

inline double remainder_of(double a, double b) {
  const double rest = std::fmod(a, b);
  if (rest == 0) return std::copysign(0.0, b);
  return (rest < 0) != (b < 0) ? rest + b : rest;
}

inline double quotient_of(double a, double b) {
  if (b == 0) return a / b;
  const double rest = std::fmod(a, b);
  const double whole = (a - rest) / b - (rest != 0 && (rest < 0) != (b < 0) ? 1 : 0);
  return whole == 0 ? std::copysign(0.0, a / b) : std::nearbyint(whole);
}

inline std::int64_t quotient_of(std::int64_t a, std::int64_t b) {
  std::int64_t result = b == -1 ? a : 0;  // The one overflow wraps.
  floor_divide(a, b, result);
  return result;
}

inline std::int64_t remainder_of(std::int64_t a, std::int64_t b) {
  std::int64_t result = 0;
  modulo(a, b, result);
  return result;
}

inline std::int64_t power(std::int64_t base, std::int64_t exponent) {
  if (exponent < 0 && base != 1 && base != -1) return 0;
  std::uint64_t result = 1;
  for (std::uint64_t square = wrapping(base), rest = wrapping(exponent); rest != 0; rest /= 2, square *= square) {
    if (rest % 2 != 0) result *= square;
  }
  return static_cast<std::int64_t>(result);
}

// A value of any type is held in an int64: a float as the bits of a double.

inline std::int64_t held(double real) { return __builtin_bit_cast(std::int64_t, real); }
inline double real(std::int64_t bits) { return __builtin_bit_cast(double, bits); }

inline std::int64_t wrap(std::uint64_t value, const DTypeInfo& type) {
  const int unused = 64 - 8 * type.bytes;
  const std::uint64_t top = value << unused;
  return type.is_signed ? static_cast<std::int64_t>(top) >> unused : static_cast<std::int64_t>(top >> unused);
}

inline std::int64_t saturate(double value, const DTypeInfo& type) {
  const int bits = 8 * type.bytes - (type.is_signed ? 1 : 0);
  const auto highest = static_cast<std::int64_t>((1ULL << bits) - 1);
  const std::int64_t lowest = type.is_signed ? -highest - 1 : 0;
  if (std::isnan(value)) return 0;
  if (value >= static_cast<double>(highest)) return highest;
  return value <= static_cast<double>(lowest) ? lowest : static_cast<std::int64_t>(value);
}

/// A double that rounds to any narrower float as `value` would: bits that don't fit leave a mark in the last place.
inline double round_to_odd(std::int64_t value) {
  constexpr std::int64_t exact = 1LL << 53;
  constexpr std::int64_t low_bits = (1 << 11) - 1;
  const bool fits = (value > -exact && value < exact) || (value & low_bits) == 0;
  return static_cast<double>(fits ? value : (value & ~low_bits) | (low_bits + 1));
}

/// The language's cast.
inline std::int64_t convert(std::int64_t value, DType from, DType to) {
  const DTypeInfo& type = info(to);
  if (to == DType::boolean) return (is_float(from) ? real(value) != 0 : value != 0) ? 1 : 0;
  if (!is_float(to)) return is_float(from) ? saturate(real(value), type) : wrap(value, type);
  if (to == DType::f64) return is_float(from) ? value : held(static_cast<double>(value));
  const double wide = is_float(from) ? real(value) : round_to_odd(value);
  if (!type.narrow) return held(static_cast<float>(wide));
  const Overflow overflow = type.bytes == 1 ? Overflow::saturate : Overflow::to_infinity;
  return held(decode_float(*type.narrow, encode_float(*type.narrow, wide, overflow)));
}

/// An operation's meaning on floats, computed in 64 bits and rounded once.
template <class Meaning>
std::int64_t on_reals(Meaning meaning, std::int64_t a, std::int64_t b, std::int64_t c, DType result) {
  return convert(held(meaning(real(a), real(b), real(c))), DType::f64, result);
}

/// The same on integers, wrapped once.
template <class Meaning>
std::int64_t on_integers(Meaning meaning, std::int64_t a, std::int64_t b, std::int64_t c, DType result) {
  return result == DType::boolean ? meaning(a, b, c) & 1 : convert(meaning(a, b, c), DType::i64, result);
}

/// A wrapped result lies at least 2^64 from the true one, which the meaning on floats gives closely enough.
template <class Meaning>
bool has_wrapped(Meaning meaning, std::int64_t a, std::int64_t b, std::int64_t c, std::int64_t result) {
  const double exact = meaning(static_cast<double>(a), static_cast<double>(b), static_cast<double>(c));
  return std::abs(exact - static_cast<double>(result)) > 0x1.8p63;
}

/// The bits that hold `value` in memory, in the low bytes.
inline std::uint64_t encode(std::int64_t value, DType dtype) {
  if (const auto& format = info(dtype).narrow) return encode_float(*format, real(value), Overflow::to_infinity);
  if (dtype == DType::f32) return __builtin_bit_cast(std::uint32_t, static_cast<float>(real(value)));
  return wrapping(value) & (~0ULL >> (64 - 8 * info(dtype).bytes));
}

}  // namespace fuseplan::portable
