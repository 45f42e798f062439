// An exported launcher holds a copy of this file, so it is plain C++17.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>

namespace fuseplan {

/// A binary floating-point format of at most 16 bits.
struct FloatFormat {
  int exponent_bits;
  int fraction_bits;
  bool has_infinity;  ///< Without it, the top exponent holds finite values and only all ones is NaN.

  [[nodiscard]] constexpr int bias() const { return (1 << (exponent_bits - 1)) - 1; }
  [[nodiscard]] constexpr std::uint32_t sign_bit() const { return 1U << (exponent_bits + fraction_bits); }
  [[nodiscard]] constexpr std::uint32_t nan() const { return sign_bit() - 1; }
  [[nodiscard]] constexpr std::uint32_t largest() const {
    return has_infinity ? sign_bit() - (1U << fraction_bits) - 1 : sign_bit() - 2;
  }
};

inline constexpr FloatFormat f16_format{5, 10, true};
inline constexpr FloatFormat bf16_format{8, 7, true};
inline constexpr FloatFormat e4m3_format{4, 3, false};
inline constexpr FloatFormat e5m2_format{5, 2, true};

/// What a value beyond the largest finite one becomes.
enum class Overflow : std::uint8_t { to_infinity, saturate };

/// The bits of the value nearest to `value`, ties to even, rounded once.
constexpr std::uint32_t encode_float(FloatFormat format, double value, Overflow overflow) {
  if (value != value) return format.nan();
  const auto bits = __builtin_bit_cast(std::uint64_t, value);
  const int exponent = static_cast<int>(bits >> 52 & 0x7ff) - 1023 + format.bias();
  const std::uint64_t significand = (bits & ((1ULL << 52) - 1)) | 1ULL << 52;
  const int dropped = std::min(52 - format.fraction_bits + std::max(1 - exponent, 0), 63);
  const std::uint64_t rounded = (significand + (1ULL << (dropped - 1)) - 1 + (significand >> dropped & 1)) >> dropped;
  // The leading 1 of a normal value, and a carry out of the fraction, both add to the exponent field.
  const std::uint64_t magnitude =
      (static_cast<std::uint64_t>(std::max(exponent - 1, 0)) << format.fraction_bits) + rounded;
  const std::uint64_t limit = format.largest() + (overflow == Overflow::saturate ? 0 : 1);
  return (bits >> 63 != 0 ? format.sign_bit() : 0) | static_cast<std::uint32_t>(std::min(magnitude, limit));
}

/// The exact value of `bits`.
constexpr float decode_float(FloatFormat format, std::uint32_t bits) {
  const std::uint32_t magnitude = bits & (format.sign_bit() - 1);
  float value = std::numeric_limits<float>::quiet_NaN();
  if (magnitude <= format.largest()) {
    // Read as an f32 the fields keep their meaning, subnormals included, but for the bias.
    const auto rebias = __builtin_bit_cast(float, static_cast<std::uint32_t>(254 - format.bias()) << 23);
    value = __builtin_bit_cast(float, magnitude << (23 - format.fraction_bits)) * rebias;
  } else if (format.has_infinity && magnitude == format.largest() + 1) {
    value = std::numeric_limits<float>::infinity();
  }
  return (bits & format.sign_bit()) != 0 ? -value : value;
}

}  // namespace fuseplan
