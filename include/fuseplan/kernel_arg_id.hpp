#pragma once

#include <fuseplan/adt/match.hpp>
#include <fuseplan/number_expr.hpp>

namespace fuseplan {

/// A size, stride or offset, passed as an i32 or an i64.
struct DimExprKernelArgId {
  BOOST_HANA_DEFINE_STRUCT(DimExprKernelArgId, (DimExpr, value), (DType, dtype));
};

/// The address of a tensor that the kernel only reads: a parameter, or a result or workspace buffer filled earlier.
struct InTensorDataPtrKernelArgId {
  BOOST_HANA_DEFINE_STRUCT(InTensorDataPtrKernelArgId, (std::string, tensor), (DType, dtype));
};

/// The address of a tensor that the kernel writes, and may read too.
struct OutTensorDataPtrKernelArgId {
  BOOST_HANA_DEFINE_STRUCT(OutTensorDataPtrKernelArgId, (std::string, tensor), (DType, dtype));
};

/// Any other number that the host computes: a float, a seed, a divisor's magic number.
struct NumberKernelArgId {
  BOOST_HANA_DEFINE_STRUCT(NumberKernelArgId, (NumberExpr, value));
};

std::string show(const DimExprKernelArgId& id);
std::string show(const InTensorDataPtrKernelArgId& id);
std::string show(const OutTensorDataPtrKernelArgId& id);
std::string show(const NumberKernelArgId& id);

/// What one parameter of a kernel is, and so where its value comes from at each launch.
struct KernelArgId {
  using Variant =
      std::variant<DimExprKernelArgId, InTensorDataPtrKernelArgId, OutTensorDataPtrKernelArgId, NumberKernelArgId>;

  /// A variant's hash combines the alternative's index with its payload's, so reading and writing a tensor differ.
  BOOST_HANA_DEFINE_STRUCT(KernelArgId, (Variant, id));

  template <class... Arms>
  decltype(auto) match(Arms... arms) const {
    return fuseplan::match(id, std::move(arms)...);
  }

  /// As a variant that has these alternatives and more.
  template <class Wider>
  [[nodiscard]] Wider cast_to() const {
    return match([](const auto& alternative) { return Wider{alternative}; });
  }

  /// From such a variant. Each of its other alternatives needs a `show`, which names it in the error.
  template <class... Alternatives>
  static Result<KernelArgId> cast_from(const std::variant<Alternatives...>& wider) {
    return fuseplan::match(wider, []<class T>(const T& alternative) -> Result<KernelArgId> {
      if constexpr (std::is_constructible_v<Variant, std::in_place_type_t<T>, const T&>) {
        return KernelArgId{alternative};
      } else {
        return input_error(
            "type error: a kernel argument is a size, an input pointer, an output pointer or a number, "
            "but got {}",
            show(alternative));
      }
    });
  }

  /// `size`, `input`, `output` or `number`.
  [[nodiscard]] std::string_view kind() const;
  /// As CUDA declares it: `int`, `const bf16*`.
  [[nodiscard]] std::string type() const;
  /// Its size in the packed arguments, which is also its alignment.
  [[nodiscard]] int bytes() const;
};

/// Where the value comes from: `M*H`, `reads x`.
[[nodiscard]] std::string show(const KernelArgId& id);

}  // namespace fuseplan

template <>
struct std::hash<fuseplan::KernelArgId> {
  std::size_t operator()(const fuseplan::KernelArgId& id) const { return hash_value(id); }
};
