#pragma once

#include <random>

#include "tests/fuzz/case.hpp"

namespace fuseplan::fuzz {

/// What is known of a value's elements, which says what may safely be done with it and how closely it must agree.
struct Range {
  double bound = 0;  ///< No magnitude is above it; infinite where there may be NaNs too.
  double grain = 0;  ///< If not 0, every element is a multiple of it, so short enough sums are exact.
  double error = 0;  ///< The most that kernels and the evaluator can differ by.
};

struct Variable {
  std::string name;
  DType dtype = DType::f32;
  Extents shape;
  Range range;
  std::string view_of;  ///< The parameter that it is, or is a view of.

  [[nodiscard]] std::int64_t rank() const { return std::ssize(shape); }
  [[nodiscard]] std::int64_t count() const;
  [[nodiscard]] bool exact() const { return range.error == 0; }
  [[nodiscard]] bool tame() const { return range.bound < 1e6; }
};

/// A description that grows a statement at a time. Types and shapes come from elaborating what there is so far.
class Program {
 public:
  explicit Program(std::uint64_t seed);

  std::int64_t between(std::int64_t low, std::int64_t high) {
    return low + static_cast<std::int64_t>(random_() % (high - low + 1));
  }
  bool chance(double probability) { return static_cast<double>(random_() % 1000) < 1000 * probability; }
  template <class List>
  auto one_of(const List& list) {
    return *(std::begin(list) + between(0, std::ssize(list) - 1));
  }
  template <class T>
  T one_of(std::initializer_list<T> list) {
    return one_of<std::initializer_list<T>>(list);
  }
  std::vector<std::int64_t> permutation(std::int64_t count);

  /// Sizes from both sides of the planner's thresholds.
  Extents shape(std::int64_t rank);
  DType dtype();
  /// A new tensor parameter, with small values unless `low` and `high` are given.
  Variable input(const Extents& shape, DType dtype);
  Variable ids(const Extents& shape, std::int64_t low, std::int64_t high, bool distinct = false);
  /// `value` as a literal, or as a new parameter.
  std::string integer(std::int64_t value);
  std::string real(double value);

  /// A variable, most likely a recent one.
  Variable any();
  /// One that broadcasts to `shape`, old or new.
  Variable fitting(const Extents& shape);
  /// Adds `vN = expression`. A result that is too large is dropped again.
  std::optional<Variable> assign(const std::string& expression, Range range, std::string view_of = {});
  /// Adds a statement that gives `parameter` the new `range`.
  void update(const std::string& statement, const Variable& parameter, Range range);
  [[nodiscard]] std::vector<Variable> parameters() const;

  Case finish() &&;

  std::int64_t most_elements;

 private:
  std::string size_text(std::int64_t size);
  Variable add_input(TensorInput input, Range range);

  std::mt19937_64 random_;
  Case case_;
  bool special_;
  bool refused_ = false;
  std::vector<std::int64_t> symbols_;
  std::vector<Variable> variables_;
};

}  // namespace fuseplan::fuzz
