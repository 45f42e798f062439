#include "simulator/decode/names.hpp"

#include <charconv>

namespace fuseplan::simulator {

std::optional<Symbol> look_up(const Scope& scope, std::string_view name) {
  const std::string_view prefix = name.substr(0, name.find_last_not_of("0123456789") + 1);
  u32 number = ~0U;
  std::from_chars(name.data() + prefix.size(), name.data() + name.size(), number);
  for (const Scope* inner = &scope; inner != nullptr; inner = inner->outer) {
    const auto numbered = inner->numbered_registers.find(prefix);
    if (numbered != inner->numbered_registers.end() && number < numbered->second.count) {
      Slot slot = numbered->second.first;
      slot.index += number;
      return slot;
    }
    if (const auto found = inner->symbols.find(name); found != inner->symbols.end()) return found->second;
  }
  return std::nullopt;
}

}  // namespace fuseplan::simulator
