#pragma once

#include <span>
#include <vector>

#include "simulator/program.hpp"

namespace fuseplan::simulator {

/// Lays out the basic blocks so that each follows all that lead to it, back edges aside, and each loop is contiguous.
/// Then a warp that always runs its lanes with the lowest position reconverges, even where the compiler put a block
/// out of line.
///
///     A: if p goto C;  B: exit;  C: goto B   =>   A: if p goto C; goto B;  C: goto B;  B: exit
///
/// `labels` gives each label's place in `code`, which ends in an Exit. Branches in the result name instructions.
[[nodiscard]] std::vector<Instruction> order_blocks(std::span<const Instruction> code, std::span<const u32> labels);

}  // namespace fuseplan::simulator
