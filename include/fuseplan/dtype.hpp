// An exported launcher holds a copy of this file, so it is plain C++17.
#pragma once

#include <array>
#include <cstdint>
#include <fuseplan/adt/narrow_float.hpp>
#include <optional>
#include <string_view>

namespace fuseplan {

/// An element type: a row of `dtype_table`.
enum class DType : std::uint8_t { boolean, u8, i8, i16, u32, i32, i64, f8e4m3, f8e5m2, f16, bf16, f32, f64 };

/// In the order in which kinds win when two types meet.
enum class Kind : std::uint8_t { boolean, integer, floating };

struct DTypeInfo {
  DType dtype;
  std::string_view name;
  std::string_view long_name;
  std::string_view cuda;
  Kind kind;
  int bytes;
  bool is_signed;
  std::uint8_t dlpack_code;           ///< Its DLDataTypeCode.
  std::optional<FloatFormat> narrow;  ///< Set for the floats that are stored but never computed in.
};

inline constexpr std::array dtype_table{
    DTypeInfo{DType::boolean, "bool", "bool", "bool", Kind::boolean, 1, false, 6, {}},
    DTypeInfo{DType::u8, "u8", "uint8", "u8", Kind::integer, 1, false, 1, {}},
    DTypeInfo{DType::i8, "i8", "int8", "i8", Kind::integer, 1, true, 0, {}},
    DTypeInfo{DType::i16, "i16", "int16", "i16", Kind::integer, 2, true, 0, {}},
    DTypeInfo{DType::u32, "u32", "uint32", "unsigned", Kind::integer, 4, false, 1, {}},
    DTypeInfo{DType::i32, "i32", "int32", "int", Kind::integer, 4, true, 0, {}},
    DTypeInfo{DType::i64, "i64", "int64", "i64", Kind::integer, 8, true, 0, {}},
    DTypeInfo{DType::f8e4m3, "f8e4m3", "float8_e4m3fn", "f8e4m3", Kind::floating, 1, true, 10, e4m3_format},
    DTypeInfo{DType::f8e5m2, "f8e5m2", "float8_e5m2", "f8e5m2", Kind::floating, 1, true, 12, e5m2_format},
    DTypeInfo{DType::f16, "f16", "float16", "f16", Kind::floating, 2, true, 2, f16_format},
    DTypeInfo{DType::bf16, "bf16", "bfloat16", "bf16", Kind::floating, 2, true, 4, bf16_format},
    DTypeInfo{DType::f32, "f32", "float32", "float", Kind::floating, 4, true, 2, {}},
    DTypeInfo{DType::f64, "f64", "float64", "double", Kind::floating, 8, true, 2, {}},
};

constexpr const DTypeInfo& info(DType dtype) { return dtype_table[static_cast<std::size_t>(dtype)]; }
constexpr std::string_view show(DType dtype) { return info(dtype).name; }
constexpr bool is_float(DType dtype) { return info(dtype).kind == Kind::floating; }

/// The type with this short or long name.
constexpr std::optional<DType> dtype_named(std::string_view name) {
  for (const DTypeInfo& row : dtype_table) {
    if (name == row.name || name == row.long_name) return row.dtype;
  }
  return std::nullopt;
}

}  // namespace fuseplan
