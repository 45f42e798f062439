#include "inspect/simulated.hpp"

#include "simulator/simulator.hpp"

namespace fuseplan {

Result<std::shared_ptr<Device>> open_simulator(const Target& target) {
  constexpr int reserved_shared_bytes = 1024;
  simulator::set_device_model({target.architecture, target.multiprocessors, target.shared_bytes,
                               target.shared_bytes + reserved_shared_bytes, target.l2_bytes, target.cluster_limit,
                               target.parameter_bytes});
  return Device::open(simulator::driver());
}

}  // namespace fuseplan
