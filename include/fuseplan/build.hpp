#pragma once

#include <concepts>
#include <fuseplan/fusion.hpp>

/// Fusions made by C++ code. It writes a description, so the meaning and the checks are the language's.
namespace fuseplan::build {

struct Lines;

/// Anything that an expression of the language can give: a tensor, a number, a type, a tuple, an index.
// NOLINTBEGIN(google-explicit-constructor): `2 * x + n`
class Value {
 public:
  template <std::integral T>
  Value(T number)
      : Value(Scalar{static_cast<std::int64_t>(number)}, std::same_as<T, bool> ? DType::boolean : DType::i64) {}
  template <std::floating_point T>
  Value(T number) : Value(Scalar::of(number), DType::f64) {}
  Value(const DimExpr& size);
  Value(DType dtype);
  Value(std::nullopt_t none);
  /// A string, such as the "tanh" of `gelu`.
  Value(const char* word);

  /// `x[i]`, and with a tuple `x[i, j]`.
  [[nodiscard]] Value operator[](const Value& index) const;

 private:
  friend struct Lines;
  Value() = default;
  Value(Scalar number, DType dtype);

  std::string text_;
  std::shared_ptr<Lines> lines_;  ///< Null for a constant.
  std::optional<Error> error_;
};
// NOLINTEND(google-explicit-constructor)

/// Any function of the language: `call("mean", {x, keyword("axis", -1)})`.
[[nodiscard]] Value call(std::string_view function, const std::vector<Value>& arguments);
[[nodiscard]] Value keyword(std::string_view name, const Value& value);
[[nodiscard]] Value tuple(const std::vector<Value>& items);
[[nodiscard]] Value slice(const Value& start = std::nullopt, const Value& stop = std::nullopt,
                          const Value& step = std::nullopt);
[[nodiscard]] Value ellipsis();
/// Any binary operator of the language, such as `**` and `//`, which C++ lacks.
[[nodiscard]] Value operate(const Value& left, std::string_view symbol, const Value& right);

[[nodiscard]] Value operator-(const Value& value);
[[nodiscard]] Value operator~(const Value& value);
// clang-format off
inline Value operator+(const Value& a, const Value& b) { return operate(a, "+", b); }
inline Value operator-(const Value& a, const Value& b) { return operate(a, "-", b); }
inline Value operator*(const Value& a, const Value& b) { return operate(a, "*", b); }
inline Value operator/(const Value& a, const Value& b) { return operate(a, "/", b); }
inline Value operator%(const Value& a, const Value& b) { return operate(a, "%", b); }
inline Value operator&(const Value& a, const Value& b) { return operate(a, "&", b); }
inline Value operator|(const Value& a, const Value& b) { return operate(a, "|", b); }
inline Value operator^(const Value& a, const Value& b) { return operate(a, "^", b); }
inline Value operator<<(const Value& a, const Value& b) { return operate(a, "<<", b); }
inline Value operator>>(const Value& a, const Value& b) { return operate(a, ">>", b); }
inline Value operator==(const Value& a, const Value& b) { return operate(a, "==", b); }
inline Value operator!=(const Value& a, const Value& b) { return operate(a, "!=", b); }
inline Value operator<(const Value& a, const Value& b) { return operate(a, "<", b); }
inline Value operator<=(const Value& a, const Value& b) { return operate(a, "<=", b); }
inline Value operator>(const Value& a, const Value& b) { return operate(a, ">", b); }
inline Value operator>=(const Value& a, const Value& b) { return operate(a, ">=", b); }
// clang-format on

/// One fusion in the making. Operations happen in the order in which the C++ code does them, and every error waits for
/// `finish`. One thread may use it at a time.
class Builder {
 public:
  explicit Builder(std::string_view name);

  Value tensor(std::string_view name, DType dtype, const Shape& shape);
  /// A parameter of type bool, i64 or f64.
  Value number(std::string_view name, DType dtype, const std::optional<Value>& default_value = std::nullopt);

  /// `parameter[index] = value`
  void update(const Value& parameter, const Value& index, const Value& value);
  /// `put(parameter, ids, value, where=where)`
  void put(const Value& parameter, const Value& ids, const Value& value, const Value& where = std::nullopt);
  /// A parameter that is given as the `value` has its final contents.
  void result(std::string_view name, const Value& value);

  [[nodiscard]] Result<Fusion> finish() const;

 private:
  std::shared_ptr<Lines> lines_;
};

}  // namespace fuseplan::build
