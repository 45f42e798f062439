#include "codegen/emit/names.hpp"

#include <fmt/format.h>

#include <bit>

#include "codegen/emit/device_library.hpp"

namespace fuseplan {

std::string identifier(std::string_view text) {
  constexpr std::size_t longest = 64;
  std::string name;
  const auto separate = [&] {
    // C++ reserves names with a leading or doubled underscore.
    if (!name.empty() && name.back() != '_') name += '_';
  };
  for (std::size_t at = 0; at < text.size() && name.size() < longest;) {
    const auto byte = static_cast<unsigned char>(text[at++]);
    if ((byte >= 'a' && byte <= 'z') || (byte >= 'A' && byte <= 'Z') || (byte >= '0' && byte <= '9')) {
      name += static_cast<char>(byte);
      continue;
    }
    separate();
    if (byte < 0x80) continue;
    const int length = std::countl_one(byte);
    unsigned point = byte & (0x7fU >> length);
    for (int more = 1; more < length && at < text.size(); ++more) point = point << 6 | (text[at++] & 0x3f);
    name += fmt::format("u{:04x}", point);
  }
  return name.empty() || (name[0] >= '0' && name[0] <= '9') ? "v" + name : name;
}

std::string Names::take(std::string_view hint, bool for_parameter) {
  std::string stem = identifier(hint);
  if (!for_parameter && held_.contains(stem)) stem = identifier(stem + "_value");
  std::string name = is_reserved(stem) ? stem + "_" : stem;
  for (int number = 1; (!for_parameter && held_.contains(name)) || taken_.contains(name) || is_reserved(name);
       ++number) {
    name = fmt::format("{}{}{}_", stem, stem.back() == '_' ? "" : "_", number);
    if (!is_reserved(name.substr(0, name.size() - 1))) name.pop_back();
  }
  taken_.insert(name);
  return name;
}

}  // namespace fuseplan
