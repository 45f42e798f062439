#pragma once

#include <fuseplan/fusion.hpp>

namespace fuseplan {

/// A tensor that a fusion computes on the way. It has no memory, so no kernel can take it.
struct IntermediateValue {
  BOOST_HANA_DEFINE_STRUCT(IntermediateValue, (std::string, name), (std::int32_t, line));
};

[[nodiscard]] std::string show(const IntermediateValue& value);

/// What a name stands for in a fusion. `KernelArgId::cast_from` takes all but the last.
using FusionValue = std::variant<DimExprKernelArgId, InTensorDataPtrKernelArgId, OutTensorDataPtrKernelArgId,
                                 NumberKernelArgId, IntermediateValue>;

/// A parameter, a result, a symbol, a stride such as `x.stride0`, or a variable. Integers are i64, and floats f32.
[[nodiscard]] Result<FusionValue> value_of(const Fusion& fusion, std::string_view name);

struct NamedArgument {
  std::string name;  ///< In the kernel's body.
  KernelArgId id;
};

/// A kernel that is written by hand, less its signature.
struct OwnKernel {
  std::vector<NamedArgument> arguments;
  std::array<DimExpr, 3> grid{1, 1, 1};
  std::array<int, 3> block{1, 1, 1};
  DimExpr shared_bytes;  ///< Dynamic.

  std::string definitions;  ///< CUDA that goes before the kernel.
  std::string body;

  // What the code relies on. Besides these, each stride that it does not take has to be the contiguous one.
  std::vector<std::pair<DimExpr, std::int64_t>> multiples;  ///< Each size has to be a multiple of its number.
  int alignment = 1;                                        ///< In bytes, of each tensor that it takes.
};

/// Each of these values of `fusion` as an argument of the same name.
[[nodiscard]] Result<std::vector<NamedArgument>> arguments_named(const Fusion& fusion,
                                                                 std::initializer_list<std::string_view> names);

/// A fusion with the parameters, results and checks of `fusion`, that launches `kernel` for its work.
[[nodiscard]] Result<Fusion> with_kernel(const Fusion& fusion, OwnKernel kernel);

/// The same for a kernel that hands each element of the fusion's one result to `epilogue(value, index...)`, once,
/// instead of storing it. That runs the elementwise fusion `epilogue`, whose first parameter has the result's type and
/// shape. The new fusion has the parameters of `fusion`, then the epilogue's others, and the epilogue's results.
[[nodiscard]] Result<Fusion> with_kernel(const Fusion& fusion, OwnKernel kernel, const Fusion& epilogue);

}  // namespace fuseplan
