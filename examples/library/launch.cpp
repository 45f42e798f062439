// From a description to a launch.
#include <fuseplan/executable.hpp>

using namespace fuseplan;

int main() {
  const Fusion fusion = Fusion::parse("def axpy(x: f32[N], y: f32[N], a: float):\n    return a * x + y").value();
  const Result<Device> gpu = Device::open();
  const Device device = gpu ? gpu.value() : Device::simulate().value();
  const Executable axpy(fusion, device);

  const DeviceTensor x = device.upload(HostTensor::of(DType::f32, {3}, {1, 2, 3}).value()).value();
  const DeviceTensor out = device.allocate(DType::f32, {3}).value();
  axpy.launch({x, x, 0.5}, {out}).value();
  device.synchronize().value();
  for (const double value : device.download(out).value().values()) fmt::print("{}\n", value);
}
