#include "inspect/ptx_lines.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <map>

namespace fuseplan {
namespace {

/// A file's number, a line and a column.
using Place = std::array<std::int32_t, 3>;

/// The first file is the program, and any others are NVRTC's own.
constexpr std::int32_t program_file = 1;

std::string_view unindented(std::string_view text) {
  return text.substr(std::min(text.find_first_not_of(" \t"), text.size()));
}

Place read_place(std::string_view text) {
  Place place{};
  for (std::int32_t& number : place) {
    text = unindented(text);
    text.remove_prefix(std::from_chars(text.data(), text.data() + text.size(), number).ptr - text.data());
  }
  return place;
}

}  // namespace

PtxLines link_ptx(std::string_view ptx) {
  constexpr std::string_view location = ".loc";
  constexpr std::string_view inlined = "inlined_at";
  PtxLines lines;
  // `inlined_at` names only the nearest caller, whose own callers are those of the latest `.loc` for that place.
  std::map<Place, std::vector<std::int32_t>> callers;
  std::vector<std::int32_t> current;
  bool in_section = false;
  while (!ptx.empty()) {
    const std::string_view line = ptx.substr(0, ptx.find('\n'));
    ptx.remove_prefix(std::min(line.size() + 1, ptx.size()));
    const std::string_view code = unindented(line);
    const std::string_view word = code.substr(0, code.find_first_of(" \t"));
    if (word == location) {
      const Place place = read_place(code.substr(location.size()));
      current.clear();
      if (const std::size_t at = code.find(inlined); at != std::string_view::npos) {
        const Place caller = read_place(code.substr(at + inlined.size()));
        const auto known = callers.find(caller);
        if (known != callers.end()) current = known->second;
        if (known == callers.end() && caller[0] == program_file) current = {caller[1]};
      }
      if (place[0] == program_file && place[1] > 0) current.push_back(place[1]);
      callers[place] = current;
    } else if (in_section || word == ".section") {
      in_section = code != "}";
    } else if (word != ".file" && !code.ends_with(" inline asm")) {
      if (line == "}") current.clear();
      const bool is_instruction = !code.empty() && code.find(';') != std::string_view::npos && code[0] != '.';
      lines.text.append(line).push_back('\n');
      lines.origins.push_back(is_instruction ? current : std::vector<std::int32_t>());
    }
  }
  return lines;
}

}  // namespace fuseplan
