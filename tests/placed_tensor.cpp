#include "tests/placed_tensor.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "codegen/fusion_state.hpp"
#include "runtime/device_state.hpp"
#include "simulator/simulator.hpp"

namespace fuseplan::testing {
namespace {

constexpr std::byte filler{0x5b};

}  // namespace

bool on_real_gpu() {
  const char* choice = std::getenv("FUSEPLAN_TEST_DEVICE");
  return choice != nullptr && std::string_view(choice) == "cuda";
}

Device open_test_device(const Target& target) {
  if (on_real_gpu()) {
    static const auto gpu = Device::open().value();
    return gpu;
  }
  simulator::reset();
  return Device::simulate(target).value();
}

Executable executable_of(Graph graph, const Device& device, const CompileOptions& options) {
  return {Fusion(state_of(std::move(graph))), device, options};
}

void set_byte(const Device& device, std::uint64_t address, std::uint8_t value) {
  const InContext scope(device.state());
  expect(device.state().driver.memset_d8(address, value, 1) == CUDA_SUCCESS, "the byte is in an allocation");
}

Layout random_layout(const Extents& shape, bool may_repeat, std::mt19937_64& random) {
  const auto one_in = [&](unsigned count) { return random() % count == 0; };
  Layout layout{Extents(shape.size()), one_in(3) ? static_cast<std::int64_t>(random() % 9) : 0};
  std::vector<std::size_t> order(shape.size());
  std::iota(order.rbegin(), order.rend(), 0);
  const bool permuted = one_in(3);
  for (std::size_t at = 1; permuted && at < order.size(); ++at) std::swap(order[at], order[random() % (at + 1)]);
  std::int64_t stride = one_in(8) ? 2 : 1;
  for (const std::size_t axis : order) {
    layout.strides[axis] = may_repeat && one_in(12) ? 0 : one_in(10) ? -stride : stride;
    stride *= std::max<std::int64_t>(shape[axis], 1);
    if (one_in(6)) stride += one_in(2) ? 16 : 1;
  }
  return layout;
}

template <class Visit>
void PlacedTensor::for_each_element(Visit visit) const {
  const std::size_t bytes = info(view_.dtype).bytes;
  const std::int64_t count = byte_size(DType::u8, view_.shape).value();
  Extents index(view_.shape.size());
  for (std::int64_t at = 0, place = first_; at < count; ++at) {
    visit(at * bytes, place * bytes, bytes);
    for (std::size_t axis = index.size(); axis-- > 0;) {
      place += view_.strides[axis];
      if (++index[axis] < view_.shape[axis]) break;
      place -= view_.strides[axis] * std::exchange(index[axis], 0);
    }
  }
}

PlacedTensor::PlacedTensor(const Device& device, const HostTensor& values, const Layout& layout)
    : device_(device),
      view_{0, values.dtype, values.shape, layout.strides.empty() ? row_major_strides(values.shape) : layout.strides} {
  if (values.size() == 0) return;
  first_ = layout.offset;
  span_ = layout.offset + 1;
  for (std::size_t axis = 0; axis < values.shape.size(); ++axis) {
    const std::int64_t reach = view_.strides[axis] * (values.shape[axis] - 1);
    first_ -= std::min<std::int64_t>(reach, 0);
    span_ += std::abs(reach);
  }
  HostTensor image = HostTensor::allocate(values.dtype, {span_}).value();
  std::ranges::fill(image.data, filler);
  for_each_element([&](auto from, auto to, auto bytes) { std::memcpy(&image.data[to], &values.data[from], bytes); });
  memory_ = device.upload(image).value();
  view_.address = memory_.address + first_ * info(values.dtype).bytes;
}

std::optional<HostTensor> PlacedTensor::read() const {
  HostTensor values = HostTensor::allocate(view_.dtype, view_.shape).value();
  HostTensor image = device_.download({memory_.address, view_.dtype, {span_}}).value();
  for_each_element([&](auto to, auto from, auto bytes) { std::memcpy(&values.data[to], &image.data[from], bytes); });
  for_each_element([&](auto, auto from, auto bytes) { std::fill_n(&image.data[from], bytes, filler); });
  return std::ranges::count(image.data, filler) == std::ssize(image.data) ? std::optional(std::move(values))
                                                                          : std::nullopt;
}

}  // namespace fuseplan::testing
