#include <fuseplan/device.hpp>

#include "simulator/simulator.hpp"

namespace fuseplan {

Result<Device> Device::simulate(const Target& target) {
  constexpr int reserved_shared_bytes = 1024;
  const simulator::DeviceModel before = simulator::device_model();
  simulator::set_device_model({target.architecture, target.multiprocessors, target.shared_bytes,
                               target.shared_bytes + reserved_shared_bytes, target.l2_bytes, target.cluster_limit,
                               target.parameter_bytes, before.memory_pools, before.gpus});
  return open(simulator::driver(), 0);
}

}  // namespace fuseplan
