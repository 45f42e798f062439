#pragma once

#include <span>

#include "simulator/program.hpp"
#include "simulator/ptx/syntax.hpp"

namespace fuseplan::simulator {

/// Makes `kernel` ready to run. `addresses` holds the global address of each of the module's variables, in order.
///
/// Nothing fails here: what the simulator does not know becomes an instruction that faults if a thread reaches it.
[[nodiscard]] Program decode_kernel(const Module& module, const Function& kernel, std::span<const u64> addresses);

}  // namespace fuseplan::simulator
