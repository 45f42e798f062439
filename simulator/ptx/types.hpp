#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>

namespace fuseplan::simulator {

// Host types under their PTX names.
using u8 = std::uint8_t;
using u16 = std::uint16_t;
using u32 = std::uint32_t;
using u64 = std::uint64_t;
using s8 = std::int8_t;
using s16 = std::int16_t;
using s32 = std::int32_t;
using s64 = std::int64_t;

using Dim3 = std::array<u32, 3>;

[[nodiscard]] constexpr u64 volume(const Dim3& size) { return u64{size[0]} * size[1] * size[2]; }

/// The point at `index` in a box of `size`, with x varying fastest.
[[nodiscard]] constexpr Dim3 point_at(u64 index, const Dim3& size) {
  return {static_cast<u32>(index % size[0]), static_cast<u32>(index / size[0] % size[1]),
          static_cast<u32>(index / size[0] / size[1])};
}

[[nodiscard]] constexpr u64 round_up(u64 value, u64 step) { return (value + step - 1) / step * step; }

enum class Space : u8 { generic, global, constant, shared, shared_cluster, local, parameter };

enum class Family : u8 { bits, unsigned_integer, signed_integer, predicate, ieee, bfloat, tensor_float, e4m3, e5m2 };

struct Type {
  Family family = Family::bits;
  u8 bits = 32;  ///< Of one element.
  u8 count = 1;  ///< 2 for a packed pair, such as f16x2.

  [[nodiscard]] constexpr u32 bytes() const { return bits * count / 8; }
  [[nodiscard]] constexpr bool is_wide() const { return bytes() == 8; }
  [[nodiscard]] constexpr bool is_signed() const { return family == Family::signed_integer; }
  [[nodiscard]] constexpr bool is_float() const { return family >= Family::ieee; }
  [[nodiscard]] constexpr Type element() const { return {family, bits}; }
  bool operator==(const Type&) const = default;
};

inline constexpr Type b32_type{Family::bits, 32};
inline constexpr Type b64_type{Family::bits, 64};
inline constexpr Type f32_type{Family::ieee, 32};
inline constexpr Type f64_type{Family::ieee, 64};
inline constexpr Type predicate_type{Family::predicate, 32};

/// The type that `name` (without its dot) spells.
[[nodiscard]] std::optional<Type> type_named(std::string_view name);

[[nodiscard]] std::optional<Space> space_named(std::string_view name);

}  // namespace fuseplan::simulator
