#include "simulator/ptx/tokens.hpp"

#include <algorithm>

namespace fuseplan::simulator {
namespace {

std::size_t length_through(std::string_view text, std::string_view end, std::size_t from) {
  const std::size_t at = text.find(end, from);
  return at == std::string_view::npos ? text.size() : at + end.size();
}

std::size_t token_length(std::string_view text) {
  if (text[0] == '"') return length_through(text, "\"", 1);
  const bool directive = text[0] == '.';
  if (!directive && !is_word_character(text[0])) return 1;
  std::size_t length = 1;
  while (length < text.size()) {
    const char c = text[length];
    const bool exponent_sign = (c == '-' || c == '+') && is_digit(text[0]) && (text[length - 1] | ' ') == 'e' &&
                               (text[1] == '.' || text[0] != '0');
    if (is_word_character(c) || (c == '.' && !directive) || exponent_sign) {
      ++length;
    } else if (text.substr(length).starts_with("::")) {
      length += 2;
    } else {
      break;
    }
  }
  return length;
}

}  // namespace

std::vector<Token> tokenize(std::string_view text) {
  std::vector<Token> tokens;
  u32 line = 1;
  while (!text.empty()) {
    std::size_t length = 1;
    if (text[0] == '\n') {
      ++line;
    } else if (text.starts_with("//")) {
      length = std::min(text.find('\n'), text.size());
    } else if (text.starts_with("/*")) {
      length = length_through(text, "*/", 2);
      line += static_cast<u32>(std::ranges::count(text.substr(0, length), '\n'));
    } else if (text[0] != ' ' && text[0] != '\t' && text[0] != '\r') {
      length = token_length(text);
      tokens.push_back({text.substr(0, length), line});
    }
    text.remove_prefix(length);
  }
  tokens.push_back({{}, line});
  return tokens;
}

}  // namespace fuseplan::simulator
