#include "codegen/language/lexer.hpp"

#include <algorithm>
#include <array>

#include "codegen/language/limits.hpp"
#include "codegen/language/source_text.hpp"

namespace fuseplan::syntax {
namespace {

/// All of Python's, sorted, so that those we lack get a better error than an unknown name.
constexpr auto keywords = std::to_array<std::string_view>(
    {"False", "None",     "True",  "and",    "as",   "assert", "async",  "await",    "break",
     "class", "continue", "def",   "del",    "elif", "else",   "except", "finally",  "for",
     "from",  "global",   "if",    "import", "in",   "is",     "lambda", "nonlocal", "not",
     "or",    "pass",     "raise", "return", "try",  "while",  "with",   "yield"});

/// Longest first.
constexpr auto long_punctuation =
    std::to_array<std::string_view>({"...", "**=", "//=", "<<=", ">>=", "**", "//", "<<", ">>", "<=", ">=", "==",
                                     "!=",  "->",  "+=",  "-=",  "*=",  "/=", "%=", "&=", "|=", "^=", "@=", ":="});
constexpr std::string_view short_punctuation = "()[]{},:;.=+-*/%&|^~<>@";
constexpr std::string_view openers = "([{";
constexpr std::string_view closers = ")]}";

bool is_digit(char32_t c) { return c >= '0' && c <= '9'; }

/// Beyond ASCII this takes all but the blocks of blanks, punctuation and symbols, which spares us Unicode's tables and
/// still catches what pasting brings in: curly quotes, dashes, no-break spaces.
bool is_letter(char32_t c) {
  if (c < 0x80) return c == '_' || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
  if (c < 0xc0) return c == U'ª' || c == U'µ' || c == U'º';
  const auto within = [c](char32_t first, char32_t last) { return c >= first && c <= last; };
  return !(c == U'×' || c == U'÷' || within(0x2000, 0x208f) || within(0x20a0, 0x20cf) || within(0x2190, 0x2bff) ||
           within(0x2e00, 0x3004) || within(0x3008, 0x3020) || within(0xe000, 0xf8ff) || within(0xfe00, 0xfe6f) ||
           within(0xfeff, 0xff0f) || within(0xff1a, 0xff20) || within(0xfff0, 0xffff) || within(0x1f000, 0x1ffff));
}

/// An indentation measured twice. Python refuses one whose meaning depends on how wide a tab is.
struct Indent {
  int wide = 0;    ///< With tab stops 8 apart.
  int narrow = 0;  ///< With a tab as one blank.
};

class Lexer {
 public:
  explicit Lexer(std::string_view text) : rest_(text) {}

  Result<std::vector<Token>> run() && {
    while (!rest_.empty()) {
      BOOST_OUTCOME_TRY(logical_line());
    }
    const Location last = tokens_.empty() ? place_ : tokens_.back().where;
    tokens_.insert(tokens_.end(), indents_.size() - 1, Token{TokenKind::dedent, {}, last});
    tokens_.push_back({TokenKind::end, {}, last});
    return std::move(tokens_);
  }

 private:
  [[nodiscard]] char peek(std::size_t ahead = 0) const { return ahead < rest_.size() ? rest_[ahead] : '\0'; }
  [[nodiscard]] bool at_line_end() const { return rest_.empty() || rest_[0] == '\n' || rest_[0] == '\r'; }

  /// Moves over `bytes` bytes of one line.
  std::string_view take(std::size_t bytes) {
    const std::string_view taken = rest_.substr(0, bytes);
    for (const char byte : taken) place_.column += (byte & 0xc0) != 0x80 ? 1 : 0;
    rest_.remove_prefix(taken.size());
    return taken;
  }

  void take_line_end() {
    rest_.remove_prefix(line_end_length(rest_));
    place_ = {place_.line + 1, 1};
  }

  void skip_comment() {
    if (peek() != '#') return;
    while (!at_line_end()) take(1);
  }

  void emit(TokenKind kind, std::size_t bytes) {
    const Location start = place_;
    tokens_.push_back({kind, take(bytes), start});
  }

  Result<void> logical_line() {
    const Indent indent = measure_indent();
    skip_comment();
    if (!at_line_end()) {
      BOOST_OUTCOME_TRY(change_indent(indent));
      BOOST_OUTCOME_TRY(line_body());
      emit(TokenKind::newline, 0);
    }
    take_line_end();
    return success();
  }

  Indent measure_indent() {
    for (Indent indent;; take(1)) {
      switch (peek()) {
        case ' ': indent = {indent.wide + 1, indent.narrow + 1}; break;
        case '\t': indent = {indent.wide / 8 * 8 + 8, indent.narrow + 1}; break;
        case '\f': indent = {}; break;
        default: return indent;
      }
    }
  }

  Result<void> change_indent(Indent indent) {
    const auto mixed = [&] { return input_error("tabs and spaces are mixed in the indentation").at(place_); };
    if (indent.wide > indents_.back().wide) {
      if (indent.narrow <= indents_.back().narrow) return mixed();
      if (indents_.size() > limits::nesting) {
        return input_error("blocks nest deeper than the limit of {}", limits::nesting).at(place_);
      }
      indents_.push_back(indent);
      emit(TokenKind::indent, 0);
    }
    while (indent.wide < indents_.back().wide) {
      indents_.pop_back();
      emit(TokenKind::dedent, 0);
    }
    if (indent.wide != indents_.back().wide) return input_error("this indentation matches no outer block").at(place_);
    if (indent.narrow != indents_.back().narrow) return mixed();
    return success();
  }

  Result<void> line_body() {
    while (true) {
      while (peek() == ' ' || peek() == '\t' || peek() == '\f') take(1);
      skip_comment();
      if (!at_line_end()) {
        BOOST_OUTCOME_TRY(token());
      } else if (brackets_.empty()) {
        return success();
      } else if (rest_.empty()) {
        return input_error("'{}' is never closed", brackets_.back().text).at(brackets_.back().where);
      } else {
        take_line_end();
      }
    }
  }

  Result<void> token() {
    const char first = peek();
    if (first == '\\') return continuation();
    if (first == '"' || first == '\'') return string(0);
    if (is_digit(first) || (first == '.' && is_digit(peek(1)))) {
      emit(TokenKind::number, number_length());
      return success();
    }
    const std::size_t length = name_length();
    if (length == 0) return punctuation();
    const std::string_view name = rest_.substr(0, length);
    const bool quoted = peek(length) == '"' || peek(length) == '\'';
    if (quoted && (name == "r" || name == "R" || name == "u" || name == "U")) return string(length);
    emit(std::ranges::binary_search(keywords, name) ? TokenKind::keyword : TokenKind::name, length);
    return success();
  }

  Result<void> continuation() {
    if (line_end_length(rest_.substr(1)) == 0) return input_error("a backslash must end its line").at(place_);
    take(1);
    take_line_end();
    return success();
  }

  [[nodiscard]] std::size_t name_length() const {
    std::size_t length = 0;
    while (length < rest_.size()) {
      const auto byte = static_cast<unsigned char>(rest_[length]);
      const CodePoint point = byte < 0x80 ? CodePoint{byte, 1} : first_code_point(rest_.substr(length)).value();
      if (!is_letter(point.value) && !is_digit(point.value)) break;
      length += point.bytes;
    }
    return length;
  }

  /// Takes all that could belong to a number, so that `12abc` is one bad number. The parser reads its value.
  [[nodiscard]] std::size_t number_length() const {
    const bool prefixed = peek() == '0' && std::string_view("xXoObB").find(peek(1)) != std::string_view::npos;
    bool fraction = prefixed;
    for (std::size_t length = 0;; ++length) {
      const char c = peek(length);
      const bool exponent_sign =
          !prefixed && length > 0 && (c == '+' || c == '-') && (peek(length - 1) == 'e' || peek(length - 1) == 'E');
      const std::string_view tail = rest_.substr(length);
      const bool keyword = tail.starts_with("if") || tail.starts_with("else") || tail.starts_with("and") ||
                           tail.starts_with("or") || tail.starts_with("in");
      if (keyword && !prefixed) return length;
      if (c == '.' && !fraction) {
        fraction = true;
      } else if (!exponent_sign && !is_digit(c) && !(c > 0 && is_letter(c))) {
        return length;
      }
    }
  }

  Result<void> string(std::size_t prefix) {
    const Location start = place_;
    take(prefix);
    const bool triple = peek(1) == peek() && peek(2) == peek();
    const std::string_view quotes = take(triple ? 3 : 1);
    const std::string_view body = rest_;
    while (!rest_.starts_with(quotes)) {
      const bool escaped = peek() == '\\';
      if (escaped) take(1);
      if (!at_line_end()) {
        take(1);
      } else if (!rest_.empty() && (triple || escaped)) {
        take_line_end();
      } else {
        return input_error("this string is never closed").at(start);
      }
    }
    tokens_.push_back({TokenKind::string, body.substr(0, body.size() - rest_.size()), start});
    take(quotes.size());
    return success();
  }

  Result<void> punctuation() {
    const char first = peek();
    if (openers.find(first) != std::string_view::npos) return open_bracket();
    if (closers.find(first) != std::string_view::npos) return close_bracket();
    for (const std::string_view candidate : long_punctuation) {
      if (candidate[0] != first || !rest_.starts_with(candidate)) continue;
      emit(TokenKind::punctuation, candidate.size());
      return success();
    }
    if (short_punctuation.find(first) == std::string_view::npos) return bad_character();
    emit(TokenKind::punctuation, 1);
    return success();
  }

  [[nodiscard]] Error bad_character() const {
    const CodePoint point = first_code_point(rest_).value_or(CodePoint{0, 1});
    const auto code = static_cast<std::uint32_t>(point.value);
    if (code < ' ' || (code >= 0x7f && code <= 0xa0)) return input_error("invalid character U+{:04X}", code).at(place_);
    return input_error("invalid character '{}' (U+{:04X})", rest_.substr(0, point.bytes), code).at(place_);
  }

  Result<void> open_bracket() {
    if (brackets_.size() == limits::nesting) {
      return input_error("brackets nest deeper than the limit of {}", limits::nesting).at(place_);
    }
    emit(TokenKind::punctuation, 1);
    brackets_.push_back(tokens_.back());
    return success();
  }

  Result<void> close_bracket() {
    if (brackets_.empty()) return input_error("'{}' closes nothing", peek()).at(place_);
    const Token opener = brackets_.back();
    if (openers.find(opener.text) != closers.find(peek())) {
      return input_error("'{}' does not match the '{}' on line {}", peek(), opener.text, opener.where.line).at(place_);
    }
    brackets_.pop_back();
    emit(TokenKind::punctuation, 1);
    return success();
  }

  std::string_view rest_;
  Location place_{1, 1};
  std::vector<Token> tokens_;
  std::vector<Token> brackets_;
  std::vector<Indent> indents_{Indent{}};
};

}  // namespace

Result<std::vector<Token>> tokenize(std::string_view text) {
  BOOST_OUTCOME_TRY(check_encoding(text));
  return Lexer(without_byte_order_mark(text)).run();
}

}  // namespace fuseplan::syntax
