#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <string>
#include <vector>

namespace fuseplan {

/// Where in the description a piece of CUDA comes from.
struct Origin {
  std::int32_t line = 0;  ///< Of its outermost operation, or 0.
  /// The lines whose operations it spells out, from the inside. A load or a copy has none.
  std::vector<std::int32_t> quoted;

  void quote(std::int32_t other);
  /// This, inside an operation on line `outer`.
  [[nodiscard]] Origin within(std::int32_t outer) const;
};

/// A line of CUDA, or with `block` the head of a braced body.
struct Statement {
  std::string text;
  std::vector<Statement> body;
  bool block = false;
  Origin origin;
};

using Statements = std::vector<Statement>;

[[nodiscard]] Statement block(std::string head, Statements body);
[[nodiscard]] Statement statement(std::string text, Origin origin);

/// The head of a loop whose `counter` goes from 0 up to `count`, a number or an expression.
template <class Count>
[[nodiscard]] std::string count_to(std::string_view counter, const Count& count) {
  return fmt::format("for (int {0} = 0; {0} < {1}; ++{0})", counter, count);
}

/// How tightly an expression's outermost operator binds.
enum class Binding : std::uint8_t { atom, unary, product, sum, loose };

/// A CUDA expression, with what it depends on.
struct Expr {
  std::string text;
  Binding binding = Binding::atom;
  std::uint32_t scopes = 0;  ///< A bit for each open scope that declares something in it.
  bool per_lane = false;
  std::string widened;  ///< A shorter way to this narrow float as an f32, if there is one.
  Origin origin;

  /// The text, in brackets unless it binds at least as tightly as `limit`.
  [[nodiscard]] std::string within(Binding limit) const { return binding <= limit ? text : "(" + text + ")"; }

  /// Takes on the dependencies of `part`, and gives its text.
  std::string use(const Expr& part, Binding limit = Binding::loose) {
    scopes |= part.scopes;
    per_lane = per_lane || part.per_lane;
    for (const std::int32_t line : part.origin.quoted) origin.quote(line);
    return part.within(limit);
  }
};

}  // namespace fuseplan
