#pragma once

#include <random>

#include "runtime/device.hpp"

namespace fuseplan::testing {

/// The real GPU if FUSEPLAN_TEST_DEVICE is "cuda", else the simulator as `target`, with any fault cleared.
[[nodiscard]] std::shared_ptr<Device> open_test_device(const Target& target = target_named("sm_90").value());
[[nodiscard]] bool on_real_gpu();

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

  const Device* device_;
  TensorView view_;
  DeviceMemory memory_;
  std::int64_t first_ = 0, span_ = 0;  ///< In elements.
};

}  // namespace fuseplan::testing
