#include <fmt/format.h>

#include <cmath>
#include <fuseplan/scalar.hpp>

namespace fuseplan {
namespace {

std::int64_t wrap(std::uint64_t value, const DTypeInfo& type) {
  const int unused = 64 - 8 * type.bytes;
  const std::uint64_t top = value << unused;
  return type.is_signed ? static_cast<std::int64_t>(top) >> unused : static_cast<std::int64_t>(top >> unused);
}

std::int64_t saturate(double value, const DTypeInfo& type) {
  const int bits = 8 * type.bytes - (type.is_signed ? 1 : 0);
  const auto highest = static_cast<std::int64_t>((1ULL << bits) - 1);
  const std::int64_t lowest = type.is_signed ? -highest - 1 : 0;
  if (std::isnan(value)) return 0;
  if (value >= static_cast<double>(highest)) return highest;
  return value <= static_cast<double>(lowest) ? lowest : static_cast<std::int64_t>(value);
}

/// A double that rounds to any narrower float as `value` would: bits that don't fit leave a mark in the last place.
double round_to_odd(std::int64_t value) {
  constexpr std::int64_t exact = 1LL << 53;
  constexpr std::int64_t low_bits = (1 << 11) - 1;
  const bool fits = (value > -exact && value < exact) || (value & low_bits) == 0;
  return static_cast<double>(fits ? value : (value & ~low_bits) | (low_bits + 1));
}

}  // namespace

Scalar convert(Scalar value, DType from, DType to) {
  const DTypeInfo& type = info(to);
  if (to == DType::boolean) return {(is_float(from) ? value.real() != 0 : value.bits != 0) ? 1 : 0};
  if (!is_float(to)) return {is_float(from) ? saturate(value.real(), type) : wrap(value.bits, type)};
  if (to == DType::f64) return is_float(from) ? value : Scalar::of(static_cast<double>(value.bits));
  const double real = is_float(from) ? value.real() : round_to_odd(value.bits);
  if (!type.narrow) return Scalar::of(static_cast<float>(real));
  const Overflow overflow = type.bytes == 1 ? Overflow::saturate : Overflow::to_infinity;
  return Scalar::of(decode_float(*type.narrow, encode_float(*type.narrow, real, overflow)));
}

std::uint64_t encode(Scalar value, DType dtype) {
  if (const auto& format = info(dtype).narrow) return encode_float(*format, value.real(), Overflow::to_infinity);
  if (dtype == DType::f32) return std::bit_cast<std::uint32_t>(static_cast<float>(value.real()));
  return static_cast<std::uint64_t>(value.bits) & (~0ULL >> (64 - 8 * info(dtype).bytes));
}

Scalar decode(std::uint64_t stored, DType dtype) {
  const auto low = static_cast<std::uint32_t>(stored);
  if (const auto& format = info(dtype).narrow) return Scalar::of(decode_float(*format, low));
  if (dtype == DType::f32) return Scalar::of(std::bit_cast<float>(low));
  if (dtype == DType::boolean) return {(stored & 0xff) != 0 ? 1 : 0};
  return {wrap(stored, info(dtype))};
}

std::string show(Scalar value, DType dtype) {
  if (dtype == DType::boolean) return value.bits != 0 ? "True" : "False";
  if (!is_float(dtype)) return fmt::to_string(value.bits);
  if (std::isnan(value.real())) return "nan";
  const std::string text =
      dtype == DType::f64 ? fmt::to_string(value.real()) : fmt::to_string(static_cast<float>(value.real()));
  return text.find_first_of(".ei") == std::string::npos ? text + ".0" : text;
}

}  // namespace fuseplan
