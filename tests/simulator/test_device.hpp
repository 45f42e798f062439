#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "simulator/simulator.hpp"

namespace fuseplan::testing {

/// The real driver if FUSEPLAN_TEST_DEVICE is "cuda", and otherwise the simulator.
[[nodiscard]] const Driver& test_driver();

struct Shape {
  std::array<unsigned, 3> grid{1, 1, 1};
  std::array<unsigned, 3> block{32, 1, 1};
  unsigned shared_bytes = 0;
  std::array<unsigned, 3> cluster{};  ///< Zeros for no cluster attribute.
};

[[nodiscard]] inline Shape blocks_of(unsigned blocks, unsigned threads) { return {{blocks, 1, 1}, {threads, 1, 1}}; }

/// A context for one test, which frees what the test made and resets the simulator. A failing call fails the test,
/// but for the launches of `fault_of`.
class TestDevice {
 public:
  explicit TestDevice(const Driver& driver = test_driver());
  ~TestDevice();
  TestDevice(const TestDevice&) = delete;
  TestDevice& operator=(const TestDevice&) = delete;

  [[nodiscard]] const Driver& driver() const { return driver_; }
  [[nodiscard]] int architecture() const;

  /// Whether the device is of the `wanted` architecture or later. The simulator becomes exactly that.
  bool become(int wanted);

  /// Compiles `source`, in which KERNEL opens a kernel's definition, for later launches. A source is compiled once.
  void load(std::string_view source);
  void load_ptx(const std::string& ptx);
  [[nodiscard]] CUkernel kernel(const char* name) const;

  CUdeviceptr allocate(std::size_t bytes);
  CUdeviceptr zeros(std::size_t bytes);

  template <class T>
  CUdeviceptr upload(const std::vector<T>& values) {
    const CUdeviceptr address = allocate(values.size() * sizeof(T));
    require(driver_.memcpy_htod(address, values.data(), values.size() * sizeof(T)));
    return address;
  }

  template <class T>
  [[nodiscard]] std::vector<T> download(CUdeviceptr address, std::size_t count) const {
    std::vector<T> values(count);
    require(driver_.memcpy_dtoh(values.data(), address, count * sizeof(T)));
    return values;
  }

  /// The message of the launch's error, or "" if it has none. A fault is cleared, and the options are kept.
  template <class... Args>
  [[nodiscard]] std::string fault_of(const char* name, const Shape& shape, Args... args) {
    return try_launch(name, shape, {&args...});
  }

  template <class... Args>
  void run(const char* name, const Shape& shape, Args... args) {
    require_no_fault(fault_of(name, shape, args...));
  }

  void require(CUresult status) const;

  /// The error's message, or "" for success.
  [[nodiscard]] std::string message_of(CUresult status) const;

 private:
  std::string try_launch(const char* name, const Shape& shape, std::initializer_list<void*> arguments) const;
  static void require_no_fault(const std::string& message);

  const Driver& driver_;
  std::vector<CUlibrary> libraries_;
  std::vector<CUdeviceptr> allocations_;
};

/// Checks that `message` holds each of `parts`.
void check_mentions(const std::string& message, std::initializer_list<std::string_view> parts);

}  // namespace fuseplan::testing
