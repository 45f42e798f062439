#pragma once

#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "simulator/decode/lanes.hpp"
#include "simulator/decode/names.hpp"
#include "simulator/program.hpp"

namespace fuseplan::simulator {

/// Builds a Program one PTX instruction at a time, for the rules in rules.hpp.
///
/// A rule takes the modifiers that it understands, reads its inputs, applies operations and assigns the result. It
/// never checks for failure: after `reject`, or if a modifier is left over, the whole instruction becomes Unknown.
class Decoder {
 public:
  explicit Decoder(Program& program) : program_(program) {}

  void begin(const Operation& operation, const Scope& scope);
  void finish();
  void reject(std::string_view reason);

  /// The opcode without its modifiers.
  [[nodiscard]] std::string_view name() const { return name_; }
  bool take(std::string_view modifier);
  /// The position in `choices` of the one that was present.
  std::optional<u32> take_one(std::initializer_list<std::string_view> choices);
  u32 require_one(std::initializer_list<std::string_view> choices);
  void drop_starting_with(std::string_view prefix);
  Type take_type();
  Space take_space();
  std::optional<Rounding> take_rounding();
  [[nodiscard]] bool has_float_type() const;

  [[nodiscard]] std::size_t operand_count() const { return operation_->operands.size(); }
  std::span<const Term> terms(std::size_t operand);
  const Term& term(std::size_t operand);
  std::optional<Symbol> symbol(std::string_view name);
  /// The place of the variable that `term` names, without the term's offset.
  std::optional<Placed> variable(const Term& term);
  u32 label(const Term& term);
  bool is_predicate(const Term& term) { return find_register(term).value_or(Slot{}).predicate; }

  Slot input(const Term& term, Type type);
  Slot input(std::size_t operand, Type type) { return input(term(operand), type); }
  /// An integer input, extended to 32 bits if it has fewer.
  Slot extended_input(std::size_t operand, Type type) { return extend(input(operand, type), type); }
  /// A register, a variable's address or a number, in the width that it has and without the term's offset.
  Slot base_address(const Term& term);
  /// Where to write a value of `type` so that it reaches the register that `term` names.
  Slot output(const Term& term, Type type);
  /// Ends the life of `value`, if it is a temporary.
  void assign(const Term& term, Type type, Slot value);
  void assign(std::size_t operand, Type type, Slot value) { assign(term(operand), type, value); }
  void copy(Slot to, Slot from);

  Slot constant(u64 value, bool wide = false);
  Slot parameter(u32 offset, Type type);
  [[nodiscard]] u32 parameter_bytes() const { return program_.parameter_bytes; }
  Slot special_register(std::string_view name);
  Slot carry_flag();
  Slot new_registers(bool wide, u32 count = 1);

  Slot apply(LaneOperation operation, std::initializer_list<Slot> inputs, Rounding rounding = Rounding::nearest);
  void emit(const Action& action, std::span<const Slot> outputs = {}, std::span<const Slot> inputs = {});
  /// Branches where `condition`, and the instruction's own guard, hold.
  void branch_if(Slot condition, u32 label);

  Slot extend(Slot value, Type type);
  /// `value`, which has 32 or 64 bits, cut or extended to the other width if `wide` asks for it.
  Slot resize(Slot value, bool wide, bool is_signed = false);
  /// Field `index` of `value`, in fields of `bits` bits.
  Slot unpack(Slot value, u32 bits, u32 index);
  Slot pack(Slot low, Slot high, u32 bits);

  /// Whether the instruction belongs to a called function, whose parameters lie in local memory.
  bool in_call = false;
  /// How often the kernel's own instructions name each register.
  std::unordered_map<std::string_view, u32> mentions;

 private:
  struct Widening {
    Slot from;
    Slot to;
    Type type;
  };

  Slot new_constant(u64 value, bool wide);
  Placed place_shared(const Variable& variable);
  std::optional<Slot> find_register(const Term& term);

  Program& program_;
  std::array<std::unordered_map<u64, Slot>, 2> constants_;  // By width, then value.
  std::unordered_map<const Variable*, u32> shared_addresses_;
  std::optional<Slot> carry_flag_;
  u32 registers_ = 0;

  const Operation* operation_ = nullptr;
  const Scope* scope_ = nullptr;
  std::string_view name_;
  std::vector<std::string_view> modifiers_;
  std::vector<Widening> widenings_;
  std::optional<Slot> guard_;
  std::optional<Slot> last_result_;
  std::size_t first_instruction_ = 0;
  std::string problem_;
};

}  // namespace fuseplan::simulator
