#pragma once

#include <fuseplan/target.hpp>

#include <fuseplan/target.hpp>
#include "codegen/graph/graph.hpp"

#include "codegen/call/match_shapes.hpp"

namespace fuseplan::fuzz {

/// A tensor parameter and how its values are drawn.
struct TensorInput {
  std::string name, annotation;
  DType dtype;
  Extents shape;
  std::int64_t low = 0, high = 0;  ///< Integers, or quarters for a float type; both ends included.
  bool distinct = false;
  bool special = false;  ///< With infinities, NaNs and extreme values mixed in.
};

/// A returned variable or an updated parameter, with how far kernels may be from the evaluator.
struct Checked {
  std::string name;
  double error = 0;
};

/// One description and one launch of it.
struct Case {
  std::uint64_t seed = 0;
  std::vector<TensorInput> tensors;
  Arguments numbers;
  std::vector<std::string> lines;
  std::vector<Checked> results, updates;
  Target target{};
  bool general = false;
  bool odd_layouts = false;
  bool far = false;  ///< With one more tensor, whose two elements are 2^31 apart, so that every index is 64 bits wide.

  [[nodiscard]] std::string text() const;
  /// With no addresses.
  [[nodiscard]] Arguments arguments() const;
};

/// The same case for the same seed, and valid by construction.
[[nodiscard]] Case generate(std::uint64_t seed);

/// What goes wrong when kernels and the evaluator both run it; empty if nothing does.
[[nodiscard]] std::string fault_of(const Case& trial);

/// A case with fewer results, statements and oddities that still fails.
[[nodiscard]] Case shrink(Case failing);

/// The description, under comments that say how it was launched.
[[nodiscard]] std::string report(const Case& trial, std::string_view fault);

}  // namespace fuseplan::fuzz
