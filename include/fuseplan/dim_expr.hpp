#pragma once

#include <compare>
#include <cstdint>
#include <functional>
#include <fuseplan/adt/record.hpp>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

namespace fuseplan {

struct Factor;
struct Term;

/// An integer expression over symbols, always in a canonical form: a constant plus a sorted sum of products of factors.
/// So `H*2 + 0` and `H + H` are one value with one hash. No rewrite assumes that a symbol is not 0 or 1.
///
/// Arithmetic that overflows, divides by a constant 0, broadcasts clashing constants or expands past `max_terms` gives
/// an invalid expression, which spreads like NaN. Whoever builds an expression from a user's input checks `valid()`.
class DimExpr {
 public:
  static constexpr std::size_t max_terms = 512;

  DimExpr() = default;
  DimExpr(std::int64_t constant) : constant_(constant) {}  // NOLINT(google-explicit-constructor): `2 * h + 1`

  /// A symbol that is never negative, such as the extent of an axis.
  static DimExpr size(std::string name);
  /// A symbol of either sign, such as a stride or an `int` parameter.
  static DimExpr integer(std::string name);
  /// Exactly `factor`, with no rewriting.
  static DimExpr of(Factor factor);
  /// `term`, whose factors must be sorted.
  static DimExpr of_term(Term term);
  /// The canonical form of `constant` plus `terms`, whose factors must each be sorted.
  static DimExpr sum(std::int64_t constant, std::vector<Term> terms);
  static DimExpr invalid();

  [[nodiscard]] bool valid() const;
  [[nodiscard]] std::optional<std::int64_t> as_constant() const {
    return body_ ? std::nullopt : std::optional(constant_);
  }
  /// The factor, if this is one and nothing more.
  [[nodiscard]] const Factor* as_factor() const;
  [[nodiscard]] std::int64_t constant_term() const { return constant_; }
  [[nodiscard]] std::span<const Term> terms() const;

  friend DimExpr operator+(const DimExpr& a, const DimExpr& b);
  friend bool operator==(const DimExpr& a, const DimExpr& b);
  friend std::strong_ordering operator<=>(const DimExpr& a, const DimExpr& b);
  friend std::size_t hash_value(const DimExpr& expr);

 private:
  struct Body;
  std::int64_t constant_ = 0;
  std::shared_ptr<const Body> body_;
};

struct Symbol {
  BOOST_HANA_DEFINE_STRUCT(Symbol, (std::string, name), (bool, non_negative));
};

/// A value that only a kernel's thread knows, such as a loop's counter: at least 0 and below `extent`.
struct Coordinate {
  BOOST_HANA_DEFINE_STRUCT(Coordinate, (std::int32_t, id), (DimExpr, extent));
};

enum class DimOp : std::uint8_t { floor_divide, modulo, minimum, maximum, broadcast };

/// An operation that sums and products can't express.
struct DimCall {
  BOOST_HANA_DEFINE_STRUCT(DimCall, (DimOp, op), (DimExpr, left), (DimExpr, right));
};

struct Factor {
  BOOST_HANA_DEFINE_STRUCT(Factor, (std::variant<Symbol, Coordinate, DimCall>, value));
};

struct Term {
  BOOST_HANA_DEFINE_STRUCT(Term, (std::vector<Factor>, factors), (std::int64_t, coefficient));
};

using Shape = std::vector<DimExpr>;

DimExpr operator+(const DimExpr& a, const DimExpr& b);
DimExpr operator-(const DimExpr& a, const DimExpr& b);
DimExpr operator*(const DimExpr& a, const DimExpr& b);
DimExpr operator-(const DimExpr& a);

/// Python's `//` and `%`.
[[nodiscard]] DimExpr floor_divide(const DimExpr& a, const DimExpr& b);
[[nodiscard]] DimExpr modulo(const DimExpr& a, const DimExpr& b);
[[nodiscard]] DimExpr minimum(const DimExpr& a, const DimExpr& b);
[[nodiscard]] DimExpr maximum(const DimExpr& a, const DimExpr& b);
/// The size that `a` and `b` broadcast to. It has a value only where they are equal or one of them is 1.
[[nodiscard]] DimExpr broadcast(const DimExpr& a, const DimExpr& b);
/// The one of the five functions above that `op` names.
[[nodiscard]] DimExpr apply(DimOp op, const DimExpr& a, const DimExpr& b);
/// Nothing where there is no value: a division by 0, an overflow, or sizes that don't broadcast.
[[nodiscard]] std::optional<std::int64_t> apply(DimOp op, std::int64_t a, std::int64_t b);

/// Rounds up; `b` must be positive.
[[nodiscard]] DimExpr ceil_divide(const DimExpr& a, const DimExpr& b);
[[nodiscard]] DimExpr product(std::span<const DimExpr> sizes);
/// The `q` with `a == q * b` as polynomials, if there is one. It says nothing about `a // b` where `b` is 0.
[[nodiscard]] std::optional<DimExpr> exact_quotient(const DimExpr& a, const DimExpr& b);

/// The call, if `expr` is one of `op` and nothing more.
[[nodiscard]] const DimCall* as_call(const DimExpr& expr, DimOp op);

/// True only if `expr >= 0` for all values of its symbols.
[[nodiscard]] bool provably_non_negative(const DimExpr& expr);

/// `expr` with each of its outermost factors replaced.
[[nodiscard]] DimExpr map_factors(const DimExpr& expr, const std::function<DimExpr(const Factor&)>& replace);
/// `expr` with each symbol replaced, at any depth.
[[nodiscard]] DimExpr substitute(const DimExpr& expr, const std::function<DimExpr(const Symbol&)>& replace);
/// Each symbol once, in order of appearance.
[[nodiscard]] std::vector<Symbol> symbols_of(const DimExpr& expr);

/// In the description language: `2*H + 1`, `minimum(M, 8)`.
[[nodiscard]] std::string show(const DimExpr& expr);
/// `[M, 2*H]`
[[nodiscard]] std::string show(const Shape& shape);

}  // namespace fuseplan

template <>
struct std::hash<fuseplan::DimExpr> {
  std::size_t operator()(const fuseplan::DimExpr& expr) const { return hash_value(expr); }
};
