#pragma once

#include <boost/unordered/unordered_flat_set.hpp>
#include <span>

#include "codegen/emit/statements.hpp"

namespace fuseplan {

/// Any text, made safe to end a line with after `//`, and cut short if it is very long. Tabs become blanks, and
/// characters that are invisible or that reorder text are spelled out, as `<U+202E>`.
[[nodiscard]] std::string as_comment(std::string_view text);

/// CUDA source as it is printed, with the line of the description that each of its lines comes from.
class Listing {
 public:
  static constexpr std::size_t width = 120;

  /// `description` must outlive it.
  explicit Listing(std::string_view description = {});

  /// `lines` lacks its last line end.
  void add(std::string_view lines, std::int32_t origin = 0);
  /// `// words`, on as many lines as it takes. The later ones are indented further than the first.
  void add_comment(std::string_view words, int depth = 0);
  /// The statements of one function. Each line of the description is quoted once, above the first of them that spells
  /// it out; later ones give its number.
  void add_body(const Statements& statements, int depth);

  std::string text;
  std::vector<std::int32_t> origins;

 private:
  void print(const Statements& statements, int depth);
  void quote(std::int32_t line, int depth);
  void add_code(std::string_view code, int depth, std::int32_t origin);

  std::vector<std::string_view> description_;
  boost::unordered_flat_set<std::int32_t> quoted_;
  std::int32_t current_ = 0;  ///< The line that was mentioned last.
};

}  // namespace fuseplan
