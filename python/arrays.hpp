#pragma once

#include <fuseplan/device.hpp>
#include <fuseplan/operand.hpp>
#include <memory_resource>

#include "python/dlpack.hpp"
#include "python/errors.hpp"

namespace fuseplan::python {

/// What `fuseplan.frameworks` says of one type of array. It lasts as long as the process.
struct Framework {
  nb::handle adapter;
  const dlpack::Exchange* exchange = nullptr;
  bool has_streams = false;
  bool immutable = false;
  bool has_autograd = false;
};

/// Null for what is not an array.
[[nodiscard]] const Framework* framework_of(nb::handle value);

/// Turns the Python values of one call into operands, which are valid as long as it is, with or without the GIL.
/// The first array leads: its framework gives the stream, and allocates.
class ArrayReader {
 public:
  /// None is an omitted argument.
  [[nodiscard]] Operand read(nb::handle value, std::string_view name);

  /// A new row-major array like the first.
  [[nodiscard]] std::pair<nb::object, TensorRef> allocate(std::string_view name, DType dtype, const Extents& shape);

  [[nodiscard]] Stream stream() const { return stream_; }
  /// Whether all that uses the arrays later is ordered behind what is put on `stream()`.
  [[nodiscard]] bool stream_orders_all() const { return ordered_; }

 private:
  TensorRef read_array(nb::handle array, const Framework& framework, std::string_view name);
  TensorRef through_exchange(nb::handle array, const dlpack::Exchange& exchange);
  TensorRef through_capsule(nb::handle array, const Framework& framework);
  std::span<const std::int64_t> keep(std::span<const std::int64_t> numbers);

  nb::handle first_;
  const Framework* leader_ = nullptr;
  Stream stream_ = nullptr;
  bool ordered_ = false;
  std::vector<nb::object> capsules_;
  std::array<std::byte, 1024> room_;
  std::pmr::monotonic_buffer_resource layouts_{room_.data(), room_.size()};
};

[[nodiscard]] constexpr bool on_gpu(int device_type) {
  return device_type == TensorTraits::cuda || device_type == TensorTraits::cuda_managed;
}

}  // namespace fuseplan::python
