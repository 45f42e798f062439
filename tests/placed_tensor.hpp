#pragma once

#include <fuseplan/executable.hpp>
#include <random>

#include "codegen/graph/graph.hpp"

namespace fuseplan::testing {

/// The real GPU if FUSEPLAN_TEST_DEVICE is "cuda", else the simulator as `target`, with any fault cleared.
[[nodiscard]] Device open_test_device(const Target& target = target_named("sm_90").value());
[[nodiscard]] bool on_real_gpu();

/// One that is never cached.
[[nodiscard]] Executable executable_of(Graph graph, const Device& device, const CompileOptions& options = {});

/// Sets the byte at `address`.
void set_byte(const Device& device, std::uint64_t address, std::uint8_t value);

/// Where the elements of a tensor lie.
struct Layout {
  Extents strides;
  std::int64_t offset = 0;  ///< Elements before the lowest one, which spoil its alignment.
};

/// Permuted, padded, stepped, reversed and misaligned; with `may_repeat`, expanded too.
[[nodiscard]] Layout random_layout(const Extents& shape, bool may_repeat, std::mt19937_64& random);

/// A tensor on a device in any layout, in an allocation that ends with its last element.
class PlacedTensor {
 public:
  PlacedTensor(const Device& device, const HostTensor& values, const Layout& layout);

  [[nodiscard]] const TensorView& view() const { return view_; }
  /// Nothing if a byte between its elements has changed.
  [[nodiscard]] std::optional<HostTensor> read() const;

 private:
  template <class Visit>
  void for_each_element(Visit visit) const;

  Device device_;
  TensorView view_;
  DeviceTensor memory_;
  std::int64_t first_ = 0, span_ = 0;  ///< In elements.
};

}  // namespace fuseplan::testing
