#include "simulator/machine/machine.hpp"

namespace fuseplan::simulator {

std::string describe_thread(const Machine& machine, const Warp& warp, u32 lane) {
  const Dim3& block = warp.block->index;
  const Dim3& thread = machine.thread_indices[warp.index * warp_size + lane];
  return fmt::format("block ({}, {}, {}), thread ({}, {}, {})", block[0], block[1], block[2], thread[0], thread[1],
                     thread[2]);
}

void fail(const Step& step, u32 lane, CUresult status, std::string_view kind, std::string_view detail) {
  if (step.machine.fault) return;
  step.machine.fault = {status,
                        fmt::format("{} in kernel {}, {}, PTX line {}: {}", kind, step.machine.program.name,
                                    describe_thread(step.machine, step.warp, lane), step.instruction.line, detail)};
}

}  // namespace fuseplan::simulator
