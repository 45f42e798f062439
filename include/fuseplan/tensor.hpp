#pragma once

#include <boost/container/small_vector.hpp>
#include <cstddef>
#include <cstdint>
#include <fuseplan/adt/result.hpp>
#include <fuseplan/scalar.hpp>
#include <map>
#include <string>
#include <variant>
#include <vector>

namespace fuseplan {

/// Sizes or strides. Up to six need no allocation.
using Extents = boost::container::small_vector<std::int64_t, 6>;

// GCC 12 takes the move of a small_vector to read past its inline storage.
#pragma GCC diagnostic push
#ifndef __clang__
#pragma GCC diagnostic ignored "-Warray-bounds"
#pragma GCC diagnostic ignored "-Wstringop-overread"
#endif

/// A tensor in device memory, which someone else owns.
struct TensorView {
  std::uint64_t address = 0;  ///< Of the first element.
  DType dtype = DType::f32;
  Extents shape;
  Extents strides;  ///< In elements, of any sign. Empty means row-major.
};

using TensorViews = std::map<std::string, TensorView, std::less<>>;

/// A row-major tensor in host memory, with its elements as they are stored.
struct HostTensor {
  DType dtype = DType::f32;
  Extents shape;
  std::vector<std::byte> data;

  /// Zeros. Fails where the size overflows or memory can't hold it.
  static Result<HostTensor> allocate(DType dtype, Extents shape);
  /// With each of `values` cast to the type.
  static Result<HostTensor> of(DType dtype, Extents shape, const std::vector<double>& values);

  [[nodiscard]] std::size_t size() const { return data.size() / info(dtype).bytes; }
  [[nodiscard]] std::vector<double> values() const;
  [[nodiscard]] Scalar at(std::size_t index) const;
  /// The type must be able to hold `value` exactly.
  void set(std::size_t index, Scalar value);
};

#pragma GCC diagnostic pop

using HostTensors = std::map<std::string, HostTensor, std::less<>>;

/// One argument of a launch.
using Argument = std::variant<TensorView, std::int64_t, double, bool>;
using Arguments = std::map<std::string, Argument, std::less<>>;

/// The bytes of a row-major tensor. Fails where that passes 2^62.
[[nodiscard]] Result<std::int64_t> byte_size(DType dtype, const Extents& shape);
[[nodiscard]] Extents row_major_strides(const Extents& shape);

}  // namespace fuseplan
