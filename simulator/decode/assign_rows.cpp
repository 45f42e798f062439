#include "simulator/decode/assign_rows.hpp"

#include <algorithm>

namespace fuseplan::simulator {
namespace {

constexpr u32 none = ~0U;

/// The instructions, first to last, during which a register may hold a value that is still needed.
struct Life {
  u32 first = none;
  u32 last = 0;
  bool wide = false;
  bool begins_with_write = false;
};

template <class F>
void for_each_register(Instruction& instruction, F visit) {
  if (instruction.guarded && !instruction.guard.constant) visit(instruction.guard, false);
  for (u32 index = instruction.operand_count; index-- > 0;) {
    if (!instruction.operands[index].constant) visit(instruction.operands[index], index < instruction.outputs);
  }
}

std::vector<Life> mentions(Program& program) {
  std::vector<Life> lives;
  const auto mention = [&](Slot slot, u32 place, bool fully_writes) {
    if (slot.index >= lives.size()) lives.resize(slot.index + 1);
    Life& life = lives[slot.index];
    if (life.first == none) life = {place, place, slot.wide != 0, fully_writes};
    life.last = place;
  };
  for (const SpecialRegister& special : program.special_registers) mention(special.slot, 0, false);
  for (u32 place = 0; place < program.code.size(); ++place) {
    Instruction& instruction = program.code[place];
    for_each_register(instruction,
                      [&](Slot slot, bool writes) { mention(slot, place, writes && !instruction.guarded); });
  }
  return lives;
}

/// A value that may go round a loop lives through all of it. One that is made and used in straight code does not.
void extend_over_loops(const std::vector<Instruction>& code, std::vector<Life>& lives) {
  std::vector<u32> entries(code.size());  // The number of branch targets up to each place.
  std::vector<u32> loop_begin(code.size());
  std::vector<u32> loop_end(code.size());
  for (u32 place = 0; place < code.size(); ++place) {
    loop_begin[place] = place;
    loop_end[place] = place;
    if (const auto* branch = std::get_if<Branch>(&code[place].action)) {
      entries[branch->target] = 1;
      if (branch->target < place) loop_end[branch->target] = place;
    }
  }
  for (u32 place = 1; place < code.size(); ++place) {
    entries[place] += entries[place - 1];
    if (loop_end[place - 1] >= place) loop_begin[place] = loop_begin[place - 1];
    loop_end[place] = std::max(loop_end[place], loop_end[place - 1]);
  }
  for (std::size_t place = code.size() - 1; place-- > 0;) {
    if (loop_begin[place] == loop_begin[place + 1]) loop_end[place] = loop_end[place + 1];
  }
  for (Life& life : lives) {
    if (life.first == none || (life.begins_with_write && entries[life.first] == entries[life.last])) continue;
    life.first = loop_begin[life.first];
    life.last = loop_end[life.last];
  }
}

}  // namespace

void assign_rows(Program& program) {
  std::vector<Life> lives = mentions(program);
  extend_over_loops(program.code, lives);

  // At one place births sort before deaths, so that an output never shares rows with another register that it reads.
  constexpr u64 death = u64{1} << 32;
  std::vector<u64> events;
  for (u32 name = 0; name < lives.size(); ++name) {
    if (lives[name].first == none) continue;
    events.push_back(u64{lives[name].first} << 33 | name);
    events.push_back(u64{lives[name].last} << 33 | death | name);
  }
  std::ranges::sort(events);

  std::vector<u32> rows(lives.size());
  std::array<std::vector<u32>, 2> unused;  // By width.
  for (const u64 event : events) {
    const auto name = static_cast<u32>(event);
    std::vector<u32>& spare = unused[lives[name].wide ? 1 : 0];
    if ((event & death) != 0) {
      spare.push_back(rows[name]);
    } else if (spare.empty()) {
      rows[name] = program.register_rows;
      program.register_rows += lives[name].wide ? 2 : 1;
    } else {
      rows[name] = spare.back();
      spare.pop_back();
    }
  }
  for (SpecialRegister& special : program.special_registers) special.slot.index = rows[special.slot.index];
  for (Instruction& instruction : program.code) {
    for_each_register(instruction, [&](Slot& slot, bool) { slot.index = rows[slot.index]; });
  }
}

}  // namespace fuseplan::simulator
