#pragma once

#include "codegen/language/views.hpp"

/// Reading the arguments of a call: matching them to parameters, and turning values into what an operation takes.
namespace fuseplan::language {

struct CallArguments {
  std::vector<Value> positional;
  std::vector<std::pair<std::string_view, Value>> keywords;
};

/// The argument for each of `names`, if one was given. Only the first `most_positional` can be given without a keyword.
/// `dim=` and `keepdim=` stand for `axis=` and `keepdims=`.
[[nodiscard]] Result<std::vector<std::optional<Value>>> match_arguments(const Builder& builder, CallArguments given,
                                                                        std::span<const std::string_view> names,
                                                                        std::size_t most_positional);

/// `what` names the argument in a message.
[[nodiscard]] Result<DimExpr> to_size(const Builder& builder, const Value& value, std::string_view what);
[[nodiscard]] Result<std::int64_t> to_constant(const Builder& builder, const Value& value, std::string_view what);
[[nodiscard]] Result<DType> to_dtype(const Builder& builder, const Value& value);

/// A tuple of sizes, or one size. They may yet be negative.
[[nodiscard]] Result<Shape> to_sizes(const Builder& builder, const Value& value);
/// As `to_sizes`, but requires that none is negative.
[[nodiscard]] Result<Shape> to_shape(Builder& builder, const Value& value);

/// Counted from 0.
[[nodiscard]] Result<int> to_axis(const Builder& builder, const Value& value, int rank);
/// One axis, a tuple of distinct axes in the order given, or None for all.
[[nodiscard]] Result<Axes> to_axes(const Builder& builder, const Value& value, int rank);

}  // namespace fuseplan::language
