#include "tests/simulator/test_device.hpp"

#include <doctest/doctest.h>

#include <cstdlib>
#include <map>

#include "runtime/nvrtc.hpp"

namespace fuseplan::testing {
namespace {

constexpr std::string_view prelude = R"(
#define KERNEL extern "C" __global__ void
typedef unsigned short u16;
typedef unsigned u32;
typedef unsigned long long u64;
typedef long long s64;
)";

const CompiledModule& compiled(std::string_view source, int architecture) {
  static std::map<std::pair<std::string, int>, CompiledModule> modules;
  const auto [entry, is_new] = modules.try_emplace({std::string(source), architecture});
  if (is_new) {
    Result<CompiledModule> module = compile_cuda(std::string(prelude).append(source), architecture);
    if (module.has_error()) FAIL(module.error().message);
    entry->second = std::move(module.value());
  }
  return entry->second;
}

}  // namespace

const Driver& test_driver() {
  const char* choice = std::getenv("FUSEPLAN_TEST_DEVICE");
  if (choice == nullptr || std::string_view(choice) != "cuda") return simulator::driver();
  const Result<const Driver*> driver = load_cuda_driver();
  if (driver.has_error()) FAIL(driver.error().message);
  return *driver.value();
}

TestDevice::TestDevice(const Driver& driver) : driver_(driver) {
  simulator::reset();
  // The context stays retained, since a real one takes long to make again.
  CUcontext context = nullptr;
  require(driver_.init(0));
  require(driver_.primary_ctx_retain(&context, 0));
  require(driver_.ctx_set_current(context));
}

TestDevice::~TestDevice() {
  simulator::reset();
  for (const CUdeviceptr address : allocations_) driver_.mem_free(address);
  for (CUlibrary library : libraries_) driver_.library_unload(library);
}

int TestDevice::architecture() const {
  int major = 0;
  int minor = 0;
  require(driver_.device_get_attribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 0));
  require(driver_.device_get_attribute(&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 0));
  return major * 10 + minor;
}

bool TestDevice::become(int wanted) {
  if (&driver_ != &simulator::driver()) return architecture() >= wanted;
  simulator::set_device_model({.compute_capability = wanted});
  return supported_architectures().value().back() >= wanted;
}

void TestDevice::load(std::string_view source) {
  const CompiledModule& module = compiled(source, architecture());
  load_ptx(driver_.image == ImageKind::ptx ? module.ptx : module.cubin);
}

void TestDevice::load_ptx(const std::string& ptx) {
  CUlibrary library = nullptr;
  require(driver_.library_load_data(&library, ptx.c_str(), nullptr, nullptr, 0, nullptr, nullptr, 0));
  libraries_.push_back(library);
}

CUkernel TestDevice::kernel(const char* name) const {
  CUkernel kernel = nullptr;
  require(driver_.library_get_kernel(&kernel, libraries_.back(), name));
  return kernel;
}

CUdeviceptr TestDevice::allocate(std::size_t bytes) {
  CUdeviceptr address = 0;
  require(driver_.mem_alloc(&address, bytes));
  allocations_.push_back(address);
  return address;
}

CUdeviceptr TestDevice::zeros(std::size_t bytes) {
  const CUdeviceptr address = allocate(bytes);
  require(driver_.memset_d8(address, 0, bytes));
  return address;
}

std::string TestDevice::message_of(CUresult status) const {
  const Result<void> result = check(driver_, status, "the call");
  return result.has_error() ? result.error().message : "";
}

void TestDevice::require(CUresult status) const { require_no_fault(message_of(status)); }

void TestDevice::require_no_fault(const std::string& message) {
  if (!message.empty()) FAIL(message);
}

std::string TestDevice::try_launch(const char* name, const Shape& shape, std::initializer_list<void*> arguments) const {
  CUlaunchAttribute cluster{.id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION};
  cluster.value.clusterDim = {shape.cluster[0], shape.cluster[1], shape.cluster[2]};
  const CUlaunchConfig config{.gridDimX = shape.grid[0],
                              .gridDimY = shape.grid[1],
                              .gridDimZ = shape.grid[2],
                              .blockDimX = shape.block[0],
                              .blockDimY = shape.block[1],
                              .blockDimZ = shape.block[2],
                              .sharedMemBytes = shape.shared_bytes,
                              .attrs = &cluster,
                              .numAttrs = shape.cluster[0] != 0 ? 1U : 0U};
  std::vector<void*> pointers = arguments;
  CUresult status =
      driver_.launch_kernel_ex(&config, reinterpret_cast<CUfunction>(kernel(name)), pointers.data(), nullptr);
  if (status == CUDA_SUCCESS) status = driver_.ctx_synchronize();
  std::string message = message_of(status);
  if (!message.empty()) {
    const simulator::DeviceModel model = simulator::device_model();
    simulator::Options options = simulator::options();
    simulator::reset();
    simulator::set_device_model(model);
    simulator::set_options(std::move(options));
  }
  return message;
}

void check_mentions(const std::string& message, std::initializer_list<std::string_view> parts) {
  for (const std::string_view part : parts) {
    CHECK_MESSAGE(message.find(part) != std::string::npos, fmt::format("'{}' is not in '{}'", part, message));
  }
}

}  // namespace fuseplan::testing
