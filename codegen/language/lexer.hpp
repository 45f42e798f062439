#pragma once

#include <fuseplan/adt/result.hpp>
#include <string_view>
#include <vector>

namespace fuseplan::syntax {

enum class TokenKind : std::uint8_t { name, keyword, number, string, punctuation, newline, indent, dedent, end };

struct Token {
  TokenKind kind;
  std::string_view text;  ///< For a string, what stands between its quotes.
  Location where;
};

/// Splits `text` as Python does. Brackets and indents balance, each statement ends in a newline, and the last token is
/// `end`. The tokens point into `text`.
[[nodiscard]] Result<std::vector<Token>> tokenize(std::string_view text);

}  // namespace fuseplan::syntax
