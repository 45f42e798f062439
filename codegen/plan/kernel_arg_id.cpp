#include <fuseplan/kernel_arg_id.hpp>

namespace fuseplan {

std::string show(const DimExprKernelArgId& id) { return show(id.value); }
std::string show(const InTensorDataPtrKernelArgId& id) { return "reads " + id.tensor; }
std::string show(const OutTensorDataPtrKernelArgId& id) { return "writes " + id.tensor; }
std::string show(const NumberKernelArgId& id) { return show(id.value); }

std::string show(const KernelArgId& id) {
  return id.match([](const auto& alternative) { return show(alternative); });
}

std::string_view KernelArgId::kind() const {
  return match(
      [](const DimExprKernelArgId&) { return +"size"; }, [](const InTensorDataPtrKernelArgId&) { return +"input"; },
      [](const OutTensorDataPtrKernelArgId&) { return +"output"; }, [](const NumberKernelArgId&) { return +"number"; });
}

std::string KernelArgId::type() const {
  return match([](const DimExprKernelArgId& size) { return std::string(info(size.dtype).cuda); },
               [](const InTensorDataPtrKernelArgId& in) { return fmt::format("const {}*", info(in.dtype).cuda); },
               [](const OutTensorDataPtrKernelArgId& out) { return fmt::format("{}*", info(out.dtype).cuda); },
               [](const NumberKernelArgId& number) { return std::string(info(number.value.dtype()).cuda); });
}

int KernelArgId::bytes() const {
  return match([](const DimExprKernelArgId& size) { return info(size.dtype).bytes; },
               [](const InTensorDataPtrKernelArgId&) { return 8; },
               [](const OutTensorDataPtrKernelArgId&) { return 8; },
               [](const NumberKernelArgId& number) { return info(number.value.dtype()).bytes; });
}

}  // namespace fuseplan
