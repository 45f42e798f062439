#include "runtime/device.hpp"

#include <array>
#include <atomic>

namespace fuseplan {

DeviceMemory::DeviceMemory(const Driver& driver, CUdeviceptr address)
    : address_(new CUdeviceptr(address), [&driver](const CUdeviceptr* held) {
        driver.mem_free(*held);
        delete held;
      }) {}

Result<Target> read_target(const Driver& driver, int ordinal) {
  CUdevice handle = 0;
  BOOST_OUTCOME_TRY(check(driver, driver.device_get(&handle, ordinal), fmt::format("opening GPU {}", ordinal)));
  Target target{};
  int major = 0;
  int minor = 0;
  const std::array<std::pair<CUdevice_attribute, int*>, 6> attributes{{
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, &major},
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, &minor},
      {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, &target.multiprocessors},
      {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, &target.shared_bytes},
      {CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK, &target.registers},
      {CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, &target.l2_bytes},
  }};
  for (const auto& [attribute, value] : attributes) {
    BOOST_OUTCOME_TRY(check(driver, driver.device_get_attribute(value, attribute, handle), "reading the GPU's limits"));
  }
  target.architecture = 10 * major + minor;
  if (target.architecture < 75) {
    return environment_error("GPU {} is an sm_{}, and fuseplan needs sm_75 or newer", ordinal, target.architecture);
  }
  // The driver has no attribute for these. A GPU newer than the table gets the cluster size that all have.
  const auto known = target_named(fmt::format("sm_{}", target.architecture));
  target.cluster_limit = known ? known.value().cluster_limit : major >= 9 ? 8 : 1;
  target.parameter_bytes = 32764;
  return target;
}

Result<std::shared_ptr<Device>> Device::open(const Driver& driver, int ordinal) {
  CUdevice handle = 0;
  CUcontext context = nullptr;
  BOOST_OUTCOME_TRY(check(driver, driver.init(0), "starting the driver"));
  BOOST_OUTCOME_TRY(check(driver, driver.device_get(&handle, ordinal), fmt::format("opening GPU {}", ordinal)));
  BOOST_OUTCOME_TRY(check(driver, driver.primary_ctx_retain(&context, handle), "creating a CUDA context"));
  std::shared_ptr<Device> device(new Device(driver, handle));
  BOOST_OUTCOME_TRY(check(driver, driver.ctx_set_current(context), "entering the CUDA context"));
  BOOST_OUTCOME_TRY(device->target_, read_target(driver, ordinal));
  std::array<char, 256> name{};
  BOOST_OUTCOME_TRY(check(driver, driver.device_get_name(name.data(), name.size(), handle), "reading the GPU's name"));
  device->name_ = name.data();
  void* status = nullptr;
  BOOST_OUTCOME_TRY(check(driver, driver.mem_host_alloc(&status, sizeof(std::int32_t), CU_MEMHOSTALLOC_DEVICEMAP),
                          "allocating the status word"));
  device->status_ = new (status) std::int32_t(0);
  BOOST_OUTCOME_TRY(check(driver, driver.mem_host_get_device_pointer(&device->status_address_, status, 0),
                          "mapping the status word"));
  return device;
}

Device::~Device() {
  if (status_ != nullptr) driver_.mem_free_host(status_);
  driver_.primary_ctx_release(handle_);
}

Result<DeviceMemory> Device::allocate(std::int64_t bytes) const {
  if (bytes == 0) return DeviceMemory();
  CUdeviceptr address = 0;
  BOOST_OUTCOME_TRY(
      check(driver_, driver_.mem_alloc(&address, bytes), fmt::format("allocating {} bytes on the GPU", bytes)));
  return DeviceMemory(driver_, address);
}

Result<DeviceMemory> Device::upload(const HostTensor& tensor) const {
  BOOST_OUTCOME_TRY(DeviceMemory memory, allocate(std::ssize(tensor.data)));
  if (tensor.data.empty()) return memory;
  BOOST_OUTCOME_TRY(check(driver_, driver_.memcpy_htod(memory.address(), tensor.data.data(), tensor.data.size()),
                          "copying to the GPU"));
  return memory;
}

Result<HostTensor> Device::download(const TensorView& tensor) const {
  BOOST_OUTCOME_TRY(HostTensor copy, HostTensor::allocate(tensor.dtype, tensor.shape));
  if (copy.data.empty()) return copy;
  BOOST_OUTCOME_TRY(
      check(driver_, driver_.memcpy_dtoh(copy.data.data(), tensor.address, copy.data.size()), "copying from the GPU"));
  return copy;
}

Result<void> Device::check_indices() const {
  const std::atomic_ref status(*status_);
  const std::int32_t line = status.load(std::memory_order_relaxed) == 0 ? 0 : status.exchange(0);
  if (line == 0) return success();
  return input_error("an index is out of range; that element read as 0 or was not written").at({line, 1});
}

Result<void> Device::synchronize() const {
  BOOST_OUTCOME_TRY(check(driver_, driver_.ctx_synchronize(), "running kernels"));
  return check_indices();
}

}  // namespace fuseplan
