#pragma once

#include <string_view>
#include <vector>

#include "simulator/ptx/types.hpp"

namespace fuseplan::simulator {

struct Token {
  std::string_view text;
  u32 line = 0;
};

/// Splits PTX into words, numbers, directives, strings and single marks, dropping comments. An opcode keeps its
/// modifiers. The last token is empty.
[[nodiscard]] std::vector<Token> tokenize(std::string_view text);

[[nodiscard]] constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }

[[nodiscard]] constexpr bool is_word_character(char c) {
  return is_digit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || c == '$' || c == '%';
}

}  // namespace fuseplan::simulator
