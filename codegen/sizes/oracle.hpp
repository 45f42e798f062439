#pragma once

#include <boost/container/flat_map.hpp>
#include <boost/unordered/unordered_flat_map.hpp>
#include <deque>
#include <fuseplan/number_expr.hpp>
#include <unordered_map>

#include "codegen/sizes/index.hpp"

namespace fuseplan {

/// What stands in place of some coordinates.
using Substitution = boost::container::flat_map<std::int32_t, DimExpr>;

/// Planning's only view of the example launch. It answers questions of class, never of exact value, and each answer
/// that is not a proof becomes a guard of the plan.
///
/// Without an example it says yes only to what it can prove, which gives the general variant. So code may rely on a
/// yes, but never on a no.
class Oracle {
 public:
  explicit Oracle(std::optional<Bindings> example = {}) : example_(std::move(example)) {}

  bool equal(const DimExpr& a, const DimExpr& b);
  bool at_most(const DimExpr& a, std::int64_t limit);
  bool above(const DimExpr& a, std::int64_t limit);
  bool multiple(const DimExpr& a, std::int64_t of);
  /// The first of the rising `limits` that `a` does not pass.
  std::optional<std::int64_t> bucket(const DimExpr& a, std::span<const std::int64_t> limits);

  /// `a` as a constant if it is from 0 to the small `limit`, where each value is a class; else `a` itself.
  DimExpr pinned(const DimExpr& a, std::int64_t limit);
  /// `size` as a constant, if it is one given the symbols pinned so far. This asks nothing.
  [[nodiscard]] std::optional<std::int64_t> known_value(const DimExpr& size) const;

  /// Bools that all hold for just the launches that would give the same answers.
  [[nodiscard]] std::vector<NumberExpr> guards() const;

  // Where walks keep what they have worked out, which depends on the answers and is needed many times.

  std::unordered_map<std::pair<Index, DimExpr>, QuotientRemainder, boost::hash<std::pair<Index, DimExpr>>> divisions;
  /// What `values` make of each index.
  boost::unordered_flat_map<DimExpr, DimExpr>& results_of(const Substitution& values);

 private:
  /// All that the answers say about one expression.
  struct Facts {
    DimExpr subject;
    std::optional<std::int64_t> value;
    std::optional<std::int64_t> at_most, above;
    std::int64_t multiple_of = 1;
    std::vector<std::int64_t> no_multiple_of;
    std::vector<DimExpr> equal_to, unequal_to;
  };

  /// Null where there is no example, or `subject` has no value in it.
  Facts* facts_of(const DimExpr& subject);

  std::optional<Bindings> example_;
  std::vector<Facts> facts_;
  boost::unordered_flat_map<DimExpr, std::size_t> positions_;
  std::deque<std::pair<Substitution, boost::unordered_flat_map<DimExpr, DimExpr>>> results_;
  std::map<std::string, std::int64_t> pinned_symbols_;
};

}  // namespace fuseplan
