#pragma once

#include "codegen/call/convention.hpp"

namespace fuseplan {

/// Prints the host programs of one convention as C++ that reads its inputs from the array `s`.
class HostCode {
 public:
  explicit HostCode(const Convention& convention);

  /// The enumeration that names the inputs.
  [[nodiscard]] std::string slot_names() const;
  /// A statement for each step. A failure returns its message, or in the first `guard_steps`, `unsuited`.
  [[nodiscard]] std::string statements(const HostProgram& program, std::size_t guard_steps) const;
  /// The expression for a slot, after those statements.
  [[nodiscard]] std::string value(const HostProgram& program, Slot slot) const;
  [[nodiscard]] const std::string& name(Slot input) const { return names_[input]; }

 private:
  [[nodiscard]] std::string call(const HostProgram& program, const host::Call& call, Slot target,
                                 const std::string& overflow) const;

  std::vector<std::string> names_;
};

/// As a C string, with its quotes.
[[nodiscard]] std::string string_literal(std::string_view text);

/// `DType::f32`
[[nodiscard]] std::string enumerator(DType dtype);

}  // namespace fuseplan
