#pragma once

#include <fuseplan/target.hpp>
#include <fuseplan/tensor.hpp>
#include <memory>

#include "driver/driver.hpp"

namespace fuseplan {

/// Device memory, freed with the last copy of this. Empty memory has a null address.
class DeviceMemory {
 public:
  DeviceMemory() = default;
  DeviceMemory(const Driver& driver, CUdeviceptr address);

  [[nodiscard]] std::uint64_t address() const { return address_ ? *address_ : 0; }

 private:
  std::shared_ptr<const CUdeviceptr> address_;
};

/// The limits of a GPU, read without making a context on it.
[[nodiscard]] Result<Target> read_target(const Driver& driver, int ordinal);

/// One GPU behind a driver table, with its primary context made current on the thread that opens it.
class Device {
 public:
  static Result<std::shared_ptr<Device>> open(const Driver& driver, int ordinal = 0);
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  ~Device();

  [[nodiscard]] const Driver& driver() const { return driver_; }
  [[nodiscard]] CUdevice handle() const { return handle_; }
  [[nodiscard]] const Target& target() const { return target_; }
  [[nodiscard]] const std::string& name() const { return name_; }

  [[nodiscard]] Result<DeviceMemory> allocate(std::int64_t bytes) const;
  [[nodiscard]] Result<DeviceMemory> upload(const HostTensor& tensor) const;
  /// `tensor` is row-major.
  [[nodiscard]] Result<HostTensor> download(const TensorView& tensor) const;

  /// Where kernels leave the line of an index that is out of range.
  [[nodiscard]] std::uint64_t status_address() const { return status_address_; }
  /// Reports, once, such an index from any kernel that has ended.
  [[nodiscard]] Result<void> check_indices() const;
  /// Waits for all work, then checks indices.
  [[nodiscard]] Result<void> synchronize() const;

 private:
  Device(const Driver& driver, CUdevice handle) : driver_(driver), handle_(handle) {}

  const Driver& driver_;
  CUdevice handle_;
  Target target_{};
  std::string name_;
  std::int32_t* status_ = nullptr;
  CUdeviceptr status_address_ = 0;
};

}  // namespace fuseplan
