#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <fuseplan/number_expr.hpp>

namespace fuseplan {

/// Sizes and numbers as one flat list of steps, each of which fills the slot with its own index. A value that several
/// expressions share is computed once.
class HostProgram {
 public:
  using Slot = std::int32_t;

  struct Read {
    std::string name;
  };
  struct SizeSum {
    Slot left, right;
  };
  struct SizeProduct {
    Slot left, right;
  };
  struct SizeCall {
    DimOp op;
    Slot left, right;
  };
  struct Call {
    Op op;
    DType dtype;
    std::array<Slot, 3> operands;
  };
  struct Convert {
    DType from, to;
    Slot operand;
  };
  struct Magic {
    MagicPart part;
    int bits;
    Slot divisor;
  };
  using Step = std::variant<Scalar, Read, SizeSum, SizeProduct, SizeCall, Call, Convert, Magic>;

  /// The slot that will hold the value.
  Slot add(const NumberExpr& number);
  Slot add(const DimExpr& size);

  /// The names that it reads.
  [[nodiscard]] std::vector<std::string> inputs() const;

  /// Every slot's value. Fails on an unbound name, an overflow or a division by zero.
  [[nodiscard]] Result<std::vector<Scalar>> run(const Bindings& bindings) const;

 private:
  Slot push(Step step);

  std::vector<Step> steps_;
  boost::unordered_flat_map<NumberExpr, Slot> numbers_;
  boost::unordered_flat_map<DimExpr, Slot> sizes_;
};

}  // namespace fuseplan
