#pragma once

#include "runtime/device.hpp"

namespace fuseplan {

/// The simulator, set up as a GPU with the limits of `target`.
[[nodiscard]] Result<std::shared_ptr<Device>> open_simulator(const Target& target);

}  // namespace fuseplan
