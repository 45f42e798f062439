#pragma once

#include "codegen/graph/graph.hpp"

/// What a description computes with while it is being compiled.
namespace fuseplan::language {

struct None {};
struct Ellipsis {};

struct String {
  std::string_view text;
};

/// How a value shares memory with a tensor parameter, in NumPy's terms.
struct Alias {
  enum class Kind : std::uint8_t { itself, other_name, view };
  Kind kind;
  std::int32_t parameter;
  std::int32_t version;  ///< How often the parameter had been updated when this value was taken.
};

struct Tensor {
  NodeId node;
  /// The type that the language gives it. Where that is f16 or bf16, the node may be an f32 that is not yet rounded.
  DType type;
  std::optional<Alias> alias;
};

struct Value;

/// A tuple, a list or a range.
struct Sequence {
  std::shared_ptr<const std::vector<Value>> items;
  bool is_list = false;
  int depth = 1;
  std::int64_t total_items = 0;  ///< At all depths, which bounds every walk over it.
};

/// A row of the table of built-in functions.
struct Builtin {
  std::size_t row;
};

/// A `def` that has been run, by its place among those.
struct Function {
  std::size_t index;
};

/// A number is a NumberExpr of type bool, i64 or f64. A type and an elementwise operation can be called.
struct Value : std::variant<None, Ellipsis, String, NumberExpr, Tensor, Sequence, DType, Op, Builtin, Function> {
  using variant::variant;

  template <class T>
  [[nodiscard]] const T* as() const {
    return std::get_if<T>(this);
  }
  template <class T>
  [[nodiscard]] bool is() const {
    return std::holds_alternative<T>(*this);
  }
};

/// Fails where the result would nest or hold more than the limits allow.
[[nodiscard]] Result<Value> make_sequence(std::vector<Value> items, bool is_list = false);

/// For a message: `a tensor`, `the number 3`, `None`.
[[nodiscard]] std::string describe(const Value& value);

/// The items of a sequence, or else the value alone.
[[nodiscard]] std::span<const Value> items_or_self(const Value& value);

[[nodiscard]] std::optional<std::int64_t> constant_integer(const Value& value);
[[nodiscard]] NumberExpr truth(bool value);

}  // namespace fuseplan::language
