// The representation of a DimExpr, and its arithmetic as a polynomial.
#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <fuseplan/adt/match.hpp>
#include <fuseplan/dim_expr.hpp>

namespace fuseplan {

/// With no terms, it marks the invalid expression.
struct DimExpr::Body {
  std::vector<Term> terms;
  std::size_t hash;
};

namespace {

/// Every operation on sizes needs one, so it mixes as little as it can; `hash_value` finishes the mixing.
std::size_t hash_of(const std::vector<Term>& terms) {
  std::uint64_t hash = 0;
  const auto mix = [&](std::uint64_t part) { hash = (std::rotl(hash, 23) ^ part) * 0x9e3779b97f4a7c15; };
  for (const Term& term : terms) {
    mix(term.coefficient);
    for (const Factor& factor : term.factors) {
      mix(match(
          factor.value,
          [](const Symbol& symbol) {
            return 2 * std::hash<std::string>()(symbol.name) + (symbol.non_negative ? 1 : 0);
          },
          [](const Coordinate& coordinate) { return hash_value(coordinate.extent) + coordinate.id; },
          [](const DimCall& call) {
            return 3 * hash_value(call.left) + hash_value(call.right) + static_cast<int>(call.op);
          }));
    }
  }
  return hash;
}

}  // namespace

DimExpr DimExpr::size(std::string name) { return of({Symbol{std::move(name), true}}); }
DimExpr DimExpr::integer(std::string name) { return of({Symbol{std::move(name), false}}); }

DimExpr DimExpr::of(Factor factor) {
  Term term{{}, 1};
  term.factors.push_back(std::move(factor));
  return of_term(std::move(term));
}

DimExpr DimExpr::of_term(Term term) {
  std::vector<Term> terms;
  terms.push_back(std::move(term));
  return sum(0, std::move(terms));
}

DimExpr DimExpr::invalid() {
  DimExpr expr;
  expr.body_ = std::make_shared<const Body>();
  return expr;
}

DimExpr DimExpr::sum(std::int64_t constant, std::vector<Term> terms) {
  if (!std::ranges::is_sorted(terms, {}, &Term::factors)) std::ranges::sort(terms, {}, &Term::factors);
  std::size_t count = 0;
  for (Term& term : terms) {
    std::int64_t* total = term.factors.empty() ? &constant : nullptr;
    if (count > 0 && terms[count - 1].factors == term.factors) total = &terms[count - 1].coefficient;
    if (total == nullptr) {
      if (Term& place = terms[count++]; &place != &term) std::swap(place, term);
    } else if (__builtin_add_overflow(*total, term.coefficient, total)) {
      return invalid();
    }
  }
  terms.resize(count);
  std::erase_if(terms, [](const Term& term) { return term.coefficient == 0; });
  if (terms.size() > max_terms) return invalid();
  DimExpr expr = constant;
  if (terms.empty()) return expr;
  const std::size_t hash = hash_of(terms);
  expr.body_ = std::make_shared<const Body>(Body{std::move(terms), hash});
  return expr;
}

bool DimExpr::valid() const { return !body_ || !body_->terms.empty(); }
std::span<const Term> DimExpr::terms() const { return body_ ? std::span(body_->terms) : std::span<const Term>(); }

const Factor* DimExpr::as_factor() const {
  const auto all = terms();
  const bool single = constant_ == 0 && all.size() == 1 && all[0].coefficient == 1 && all[0].factors.size() == 1;
  return single ? all[0].factors.data() : nullptr;
}

bool operator==(const DimExpr& a, const DimExpr& b) {
  if (a.constant_ != b.constant_) return false;
  if (a.body_ == b.body_) return true;
  return a.body_ && b.body_ && a.body_->hash == b.body_->hash && a.body_->terms == b.body_->terms;
}

std::strong_ordering operator<=>(const DimExpr& a, const DimExpr& b) {
  if (a.body_ != b.body_) {
    if (!a.body_ || !b.body_) return a.body_ ? std::strong_ordering::less : std::strong_ordering::greater;
    if (const auto order = a.body_->terms <=> b.body_->terms; std::is_neq(order)) return order;
  }
  return a.constant_ <=> b.constant_;
}

std::size_t hash_value(const DimExpr& expr) { return hash_combine(expr.constant_, expr.body_ ? expr.body_->hash : 0); }

namespace {

/// The terms of `expr` with its constant as one more, which has no factors.
std::vector<Term> all_terms(const DimExpr& expr) {
  std::vector<Term> terms(expr.terms().begin(), expr.terms().end());
  if (expr.constant_term() != 0) terms.push_back({{}, expr.constant_term()});
  return terms;
}

/// The order of monomials by degree, then by factors, which multiplying both by a third keeps.
bool lower_monomial(const Term& a, const Term& b) {
  return a.factors.size() != b.factors.size() ? a.factors.size() < b.factors.size() : a.factors < b.factors;
}

}  // namespace

DimExpr operator+(const DimExpr& a, const DimExpr& b) {
  if (a == 0) return b;
  if (b == 0) return a;
  std::int64_t constant = 0;
  if (!a.valid() || !b.valid() || __builtin_add_overflow(a.constant_term(), b.constant_term(), &constant)) {
    return DimExpr::invalid();
  }
  if (!a.body_ || !b.body_) {
    DimExpr shifted = a.body_ ? a : b;
    shifted.constant_ = constant;
    return shifted;
  }
  std::vector<Term> terms;
  terms.reserve(a.terms().size() + b.terms().size());
  std::ranges::merge(a.terms(), b.terms(), std::back_inserter(terms), {}, &Term::factors, &Term::factors);
  return DimExpr::sum(constant, std::move(terms));
}

DimExpr operator*(const DimExpr& a, const DimExpr& b) {
  constexpr std::size_t max_degree = 64;
  if (a == 1) return b;
  if (b == 1) return a;
  if (!a.valid() || !b.valid()) return DimExpr::invalid();
  std::int64_t constant = 0;
  bool fits = !__builtin_mul_overflow(a.constant_term(), b.constant_term(), &constant);
  std::vector<Term> terms;
  const auto add_product = [&](const Term& x, const Term& y) {
    if (y.coefficient == 0) return;
    Term& term = terms.emplace_back();
    term.factors.reserve(x.factors.size() + y.factors.size());
    std::ranges::merge(x.factors, y.factors, std::back_inserter(term.factors));
    fits = fits && !__builtin_mul_overflow(x.coefficient, y.coefficient, &term.coefficient) &&
           term.factors.size() <= max_degree;
  };
  for (const Term& y : b.terms()) add_product(y, {{}, a.constant_term()});
  for (const Term& x : a.terms()) {
    add_product(x, {{}, b.constant_term()});
    for (const Term& y : b.terms()) add_product(x, y);
  }
  return fits ? DimExpr::sum(constant, std::move(terms)) : DimExpr::invalid();
}

DimExpr operator-(const DimExpr& a) { return a * -1; }
DimExpr operator-(const DimExpr& a, const DimExpr& b) { return a + -b; }

DimExpr product(std::span<const DimExpr> sizes) {
  DimExpr result = 1;
  for (const DimExpr& size : sizes) result = result * size;
  return result;
}

std::optional<DimExpr> exact_quotient(const DimExpr& a, const DimExpr& b) {
  if (b == 0 || !b.valid()) return std::nullopt;
  if (b == -1) return -a;
  const Term divisor = std::ranges::max(all_terms(b), lower_monomial);
  DimExpr quotient = 0;
  for (DimExpr rest = a; rest != 0;) {
    if (!rest.valid() || !quotient.valid()) return std::nullopt;
    const Term leading = std::ranges::max(all_terms(rest), lower_monomial);
    const auto remainder = apply(DimOp::modulo, leading.coefficient, divisor.coefficient);
    const auto ratio = apply(DimOp::floor_divide, leading.coefficient, divisor.coefficient);
    if (remainder != 0 || !ratio || !std::ranges::includes(leading.factors, divisor.factors)) return std::nullopt;
    Term term{{}, *ratio};
    std::ranges::set_difference(leading.factors, divisor.factors, std::back_inserter(term.factors));
    const DimExpr step = DimExpr::of_term(std::move(term));
    quotient = quotient + step;
    rest = rest - step * b;
  }
  return quotient;
}

DimExpr map_factors(const DimExpr& expr, const std::function<DimExpr(const Factor&)>& replace) {
  if (!expr.valid()) return expr;
  std::vector<Term> terms;
  DimExpr constant = expr.constant_term();
  for (const Term& term : expr.terms()) {
    DimExpr part = term.coefficient;
    for (const Factor& factor : term.factors) part = part * replace(factor);
    if (!part.valid()) return part;
    constant = constant + part.constant_term();
    terms.insert(terms.end(), part.terms().begin(), part.terms().end());
  }
  return DimExpr::sum(0, std::move(terms)) + constant;
}

DimExpr substitute(const DimExpr& expr, const std::function<DimExpr(const Symbol&)>& replace) {
  return map_factors(expr, [&](const Factor& factor) {
    return match(
        factor.value, [&](const Symbol& symbol) { return replace(symbol); },
        [&](const Coordinate&) { return DimExpr::of(factor); },
        [&](const DimCall& call) {
          return apply(call.op, substitute(call.left, replace), substitute(call.right, replace));
        });
  });
}

namespace {

void collect_symbols(const DimExpr& expr, std::vector<Symbol>& found) {
  for (const Term& term : expr.terms()) {
    for (const Factor& factor : term.factors) {
      match(
          factor.value,
          [&](const Symbol& symbol) {
            if (std::ranges::find(found, symbol) == found.end()) found.push_back(symbol);
          },
          [](const Coordinate&) {},
          [&](const DimCall& call) {
            collect_symbols(call.left, found);
            collect_symbols(call.right, found);
          });
    }
  }
}

bool is_division(const Factor& factor) {
  const auto* call = std::get_if<DimCall>(&factor.value);
  return call != nullptr && (call->op == DimOp::floor_divide || call->op == DimOp::modulo);
}

std::string show_operand(const DimExpr& expr) {
  const bool simple = expr.as_constant() || (expr.as_factor() != nullptr && !is_division(*expr.as_factor()));
  return simple ? show(expr) : "(" + show(expr) + ")";
}

std::string show_factor(const Factor& factor) {
  return match(
      factor.value, [](const Symbol& symbol) { return symbol.name; },
      [](const Coordinate& coordinate) { return fmt::format("i{}", coordinate.id); },
      [&](const DimCall& call) {
        static constexpr std::array names{"//", "%", "minimum", "maximum", "broadcast"};
        const char* name = names.at(static_cast<std::size_t>(call.op));
        if (is_division(factor))
          return fmt::format("{} {} {}", show_operand(call.left), name, show_operand(call.right));
        return fmt::format("{}({}, {})", name, show(call.left), show(call.right));
      });
}

}  // namespace

std::vector<Symbol> symbols_of(const DimExpr& expr) {
  std::vector<Symbol> found;
  collect_symbols(expr, found);
  return found;
}

std::string show(const DimExpr& expr) {
  if (!expr.valid()) return "<invalid>";
  std::vector<Term> terms = all_terms(expr);
  std::ranges::stable_partition(terms, [](const Term& term) { return term.coefficient > 0; });
  std::string text;
  for (const Term& term : terms) {
    const bool negative = term.coefficient < 0;
    const auto bits = static_cast<std::uint64_t>(term.coefficient);
    const std::uint64_t magnitude = negative ? -bits : bits;
    std::vector<std::string> parts;
    if (magnitude != 1 || term.factors.empty()) parts.push_back(fmt::to_string(magnitude));
    for (const Factor& factor : term.factors) {
      const bool alone = term.coefficient == 1 && term.factors.size() == 1;
      parts.push_back(is_division(factor) && !alone ? "(" + show_factor(factor) + ")" : show_factor(factor));
    }
    const char* sign = text.empty() ? (negative ? "-" : "") : (negative ? " - " : " + ");
    text += fmt::format("{}{}", sign, fmt::join(parts, "*"));
  }
  return text.empty() ? "0" : text;
}

std::string show(const Shape& shape) {
  std::vector<std::string> sizes;
  for (const DimExpr& size : shape) sizes.push_back(show(size));
  return fmt::format("[{}]", fmt::join(sizes, ", "));
}

}  // namespace fuseplan
