#pragma once

#include <array>
#include <boost/unordered/unordered_flat_map.hpp>
#include <fuseplan/number_expr.hpp>

namespace fuseplan {

/// Where a host program finds a value: in the launch's array of slots, or if it is negative, among the program's
/// constants, counted back from their end. A slot holds the bits of a Scalar.
using Slot = std::int32_t;

/// The steps of a host program.
namespace host {

struct Sum {
  BOOST_HANA_DEFINE_STRUCT(Sum, (Slot, left), (Slot, right));
};
struct Product {
  BOOST_HANA_DEFINE_STRUCT(Product, (Slot, left), (Slot, right));
};
struct SizeCall {
  BOOST_HANA_DEFINE_STRUCT(SizeCall, (DimOp, op), (Slot, left), (Slot, right));
};
struct Call {
  BOOST_HANA_DEFINE_STRUCT(Call, (Op, op), (DType, dtype), (std::array<Slot, 3>, operands));
};
struct Convert {
  BOOST_HANA_DEFINE_STRUCT(Convert, (DType, from), (DType, to), (Slot, operand));
};
struct Magic {
  BOOST_HANA_DEFINE_STRUCT(Magic, (MagicPart, part), (std::int32_t, bits), (Slot, divisor));
};
struct Copy {
  BOOST_HANA_DEFINE_STRUCT(Copy, (Slot, from));
};

/// The ways in which two integers can compare, as bits, so that a test of any relation needs no branch.
enum Order : std::uint8_t { less = 1, equal = 2, greater = 4 };

/// Stops the program unless `left` and `right` compare in one of the `orders`. It fills no slot. `check` is a place in
/// the program's checks, or -1 for a guard.
struct Require {
  BOOST_HANA_DEFINE_STRUCT(Require, (std::uint8_t, orders), (Slot, left), (Slot, right), (std::int32_t, check));
};

struct Step {
  BOOST_HANA_DEFINE_STRUCT(Step, (Slot, target),
                           (std::variant<Require, Sum, Product, SizeCall, Call, Convert, Magic, Copy>, form));
};

struct Shown {
  BOOST_HANA_DEFINE_STRUCT(Shown, (Slot, slot), (DType, dtype));
};

/// What to say when a Require fails. `message` has one `{}` for each of `values`.
struct Check {
  BOOST_HANA_DEFINE_STRUCT(Check, (std::string, message), (std::vector<Shown>, values), (std::int32_t, line),
                           (std::int32_t, column));
};

}  // namespace host

/// Checks, guards, sizes and numbers as one flat list of steps, which the runtime interprets and `export` prints. The
/// first of its slots are its inputs.
struct HostProgram {
  BOOST_HANA_DEFINE_STRUCT(HostProgram, (std::vector<host::Step>, steps), (std::vector<std::int64_t>, constants),
                           (std::vector<host::Check>, checks), (std::int32_t, slot_count));

  [[nodiscard]] std::int64_t read(const std::int64_t* slots, Slot slot) const {
    return (slot < 0 ? constants.data() + constants.size() : slots)[slot];
  }

  /// The step that fails, on an unmet requirement, an overflow or a division by zero; null if none does.
  [[nodiscard]] const host::Step* run(std::int64_t* slots) const;

  /// Why `failed`, which is no guard, stopped the program.
  [[nodiscard]] Error explain(const host::Step& failed, const std::int64_t* slots) const;
};

/// The slots of a program's inputs.
using SlotNames = boost::unordered_flat_map<std::string, Slot>;

/// Makes a HostProgram in which a value that several expressions share is computed once.
class HostProgramWriter {
 public:
  /// Expressions may read only the `names`, whose slots are below `inputs`.
  HostProgramWriter(const SlotNames& names, Slot inputs) : names_(names) { program_.slot_count = inputs; }

  /// The slot that will hold the value.
  Slot add(const NumberExpr& number);
  Slot add(const DimExpr& size);

  void assign(Slot input, const DimExpr& size);
  void guard(const NumberExpr& condition) { require(condition, -1); }
  /// `message` has one `{}` for each of `values`.
  void check(const NumberExpr& condition, std::string message, std::span<const NumberExpr> values, Location where);

  [[nodiscard]] std::size_t size() const { return program_.steps.size(); }
  [[nodiscard]] HostProgram finish() &&;

 private:
  Slot push(decltype(host::Step::form) form);
  Slot constant(std::int64_t bits);
  void require(const NumberExpr& condition, std::int32_t check);

  const SlotNames& names_;
  HostProgram program_{};
  boost::unordered_flat_map<std::int64_t, Slot> constants_;
  boost::unordered_flat_map<NumberExpr, Slot> numbers_;
  boost::unordered_flat_map<DimExpr, Slot> sizes_;
};

/// `a op b` as a bool, with nothing folded.
[[nodiscard]] NumberExpr comparison(const DimExpr& a, Op op, const DimExpr& b);

}  // namespace fuseplan
