#pragma once

#include "simulator/program.hpp"

namespace fuseplan::simulator {

/// Gives each register its rows, reusing those of registers that are dead. PTX names thousands of registers, and
/// without this a block's warps would not fit in the host's caches.
void assign_rows(Program& program);

}  // namespace fuseplan::simulator
