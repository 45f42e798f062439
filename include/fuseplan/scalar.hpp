#pragma once

#include <bit>
#include <cstdint>
#include <fuseplan/adt/record.hpp>
#include <fuseplan/dtype.hpp>
#include <string>

namespace fuseplan {

/// One value on the host, whose type is known from elsewhere: the bits of a double for every float type, and of an
/// int64 for the integers and bool. Comparing bits keeps 0.0 apart from -0.0, and lets a NaN equal itself.
struct Scalar {
  BOOST_HANA_DEFINE_STRUCT(Scalar, (std::int64_t, bits));

  static Scalar of(double real) { return {std::bit_cast<std::int64_t>(real)}; }
  [[nodiscard]] double real() const { return std::bit_cast<double>(bits); }
};

/// The language's cast: floats round to nearest even (8-bit ones saturate), floats to integers truncate and saturate,
/// integers wrap, and a bool is `!= 0`.
[[nodiscard]] Scalar convert(Scalar value, DType from, DType to);

/// The bits that hold `value` in memory, in the low bytes. The type must be able to hold it exactly.
[[nodiscard]] std::uint64_t encode(Scalar value, DType dtype);
[[nodiscard]] Scalar decode(std::uint64_t stored, DType dtype);

/// As Python would write it.
[[nodiscard]] std::string show(Scalar value, DType dtype);

}  // namespace fuseplan
