#include "codegen/sizes/host_program.hpp"

#include <fuseplan/adt/match.hpp>

#include "codegen/graph/ops.hpp"

namespace fuseplan {
namespace {

/// Granlund and Montgomery's method, for dividends below 2^(bits - 1). A divisor of 0 belongs to an empty loop, and
/// one too large for the type to a value that is never used; both get the numbers for 1.
Scalar magic_number(MagicPart part, int bits, std::int64_t divisor) {
  const auto d = static_cast<std::uint64_t>(divisor <= 0 || divisor >> (bits - 1) != 0 ? 1 : divisor);
  const int shift = static_cast<int>(std::bit_width(d - 1));
  if (part == MagicPart::shift) return {shift};
  const auto excess = static_cast<__uint128_t>((1ULL << shift) - d);
  return {static_cast<std::int64_t>(static_cast<std::uint64_t>((excess << bits) / d + 1))};
}

Error size_failure(DimOp op, std::int64_t a, std::int64_t b) {
  if (op == DimOp::broadcast) return input_error("sizes {} and {} differ; make them equal, or one of them 1", a, b);
  return input_error("{} {} {} {}", a, op == DimOp::modulo ? "%" : "//", b,
                     b == 0 ? "is an integer division by zero" : "overflows 64 bits");
}

}  // namespace

HostProgram::Slot HostProgram::push(Step step) {
  steps_.push_back(std::move(step));
  return static_cast<Slot>(steps_.size()) - 1;
}

HostProgram::Slot HostProgram::add(const DimExpr& size) {
  if (const auto found = sizes_.find(size); found != sizes_.end()) return found->second;
  expect(size.valid(), "only valid sizes reach the host program");
  Slot slot = 0;
  if (size.as_constant()) {
    slot = push(Scalar{size.constant_term()});
  } else if (const Factor* factor = size.as_factor()) {
    slot = match(
        factor->value, [&](const Symbol& symbol) { return push(Read{symbol.name}); },
        [](const Coordinate&) -> Slot { broken("the host knows no coordinate"); },
        [&](const DimCall& call) { return push(SizeCall{call.op, add(call.left), add(call.right)}); });
  } else {
    std::optional<Slot> total;
    if (size.constant_term() != 0) total = add(DimExpr(size.constant_term()));
    for (const Term& term : size.terms()) {
      Slot part = add(DimExpr::of(term.factors[0]));
      for (const Factor& next : std::span(term.factors).subspan(1))
        part = push(SizeProduct{part, add(DimExpr::of(next))});
      if (term.coefficient != 1) part = push(SizeProduct{part, add(DimExpr(term.coefficient))});
      total = total ? push(SizeSum{*total, part}) : part;
    }
    slot = total.value_or(0);
  }
  return sizes_[size] = slot;
}

HostProgram::Slot HostProgram::add(const NumberExpr& number) {
  if (const auto found = numbers_.find(number); found != numbers_.end()) return found->second;
  const Slot slot = match(
      number.form().value, [&](const Scalar& value) { return push(value); },
      [&](const DimExpr& size) { return add(size); },
      [&](const NumberParameter& parameter) { return push(Read{parameter.name}); },
      [&](const NumberCall& call) {
        Call step{call.op, call.operands.back().dtype(), {}};
        for (std::size_t at = 0; at < call.operands.size(); ++at) step.operands[at] = add(call.operands[at]);
        return push(step);
      },
      [&](const NumberCast& cast) { return push(Convert{cast.operand.dtype(), number.dtype(), add(cast.operand)}); },
      [&](const DivisorMagic& magic) {
        return push(Magic{magic.part, 8 * info(number.dtype()).bytes, add(magic.divisor)});
      });
  return numbers_[number] = slot;
}

std::vector<std::string> HostProgram::inputs() const {
  std::vector<std::string> names;
  for (const Step& step : steps_) {
    if (const auto* read = std::get_if<Read>(&step)) names.push_back(read->name);
  }
  return names;
}

Result<std::vector<Scalar>> HostProgram::run(const Bindings& bindings) const {
  std::vector<Scalar> slots(steps_.size());
  for (std::size_t at = 0; at < steps_.size(); ++at) {
    Result<Scalar> value = match(
        steps_[at], [](const Scalar& literal) -> Result<Scalar> { return literal; },
        [&](const Read& read) -> Result<Scalar> {
          const auto found = bindings.find(read.name);
          if (found == bindings.end()) return input_error("{} has no value", read.name);
          return found->second;
        },
        [&](const SizeSum& sum) {
          return apply_checked("add"_op, DType::i64, std::array{slots[sum.left], slots[sum.right]});
        },
        [&](const SizeProduct& product) {
          return apply_checked("mul"_op, DType::i64, std::array{slots[product.left], slots[product.right]});
        },
        [&](const SizeCall& call) -> Result<Scalar> {
          if (const auto size = apply(call.op, slots[call.left].bits, slots[call.right].bits)) return Scalar{*size};
          return size_failure(call.op, slots[call.left].bits, slots[call.right].bits);
        },
        [&](const Call& call) {
          const auto& [a, b, c] = call.operands;
          return apply_checked(call.op, call.dtype, std::array{slots[a], slots[b], slots[c]});
        },
        [&](const Convert& step) -> Result<Scalar> { return convert(slots[step.operand], step.from, step.to); },
        [&](const Magic& magic) -> Result<Scalar> {
          return magic_number(magic.part, magic.bits, slots[magic.divisor].bits);
        });
    if (!value) return std::move(value).error();
    slots[at] = value.value();
  }
  return slots;
}

}  // namespace fuseplan
