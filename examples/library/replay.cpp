// Launches two fusions as one CUDA graph, step after step.
#include <fuseplan/replay.hpp>

using namespace fuseplan;

constexpr const char* description = R"(
def accumulate(total: f32[N], x: f32[N], weight: float):
    total += weight * x

def largest(x: f32[N]):
    return max(x)
)";

int main() {
  const Result<Device> gpu = Device::open();
  const Device device = gpu ? gpu.value() : Device::simulate().value();
  const Executable accumulate(Fusion::parse(description, "accumulate").value(), device);
  const Executable largest(Fusion::parse(description, "largest").value(), device);
  const DeviceTensor x = device.upload(HostTensor::of(DType::f32, {3}, {1, 2, 3}).value()).value();
  const DeviceTensor total = device.upload(HostTensor::allocate(DType::f32, {3}).value()).value();
  const DeviceTensor top = device.allocate(DType::f32, {}).value();

  const GraphCache graphs(device);
  Sequence step;
  for (int weight = 1; weight <= 4; ++weight) {
    step.clear();
    step.add(accumulate, {total, x, weight}, {}).value();
    step.add(largest, {total}, {top}).value();
    graphs.launch(step).value();
  }
  device.synchronize().value();
  fmt::print("{} after {} instantiation\n", device.download(top).value().values()[0], graphs.counts().instantiations);
}
