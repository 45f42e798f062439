#include "codegen/plan/arguments.hpp"

#include <algorithm>

#include "codegen/sizes/evaluate.hpp"
#include "codegen/sizes/index.hpp"

namespace fuseplan {
namespace {

Result<void> check_computable(const KernelArgId& id, const LaunchScope& scope) {
  const auto refusal = [&](std::string_view cause) {
    return input_error("the kernel argument '{}' can't be computed at launch: {}", show(id), cause);
  };
  const auto among = [&](const auto& names, const std::string& name, std::string_view what) -> Result<void> {
    if (!names.contains(name)) return refusal(fmt::format("{} is not {}", name, what));
    return success();
  };
  return id.match(
      [&](const DimExprKernelArgId& size) -> Result<void> {
        if (!size.value.valid()) return refusal("it overflows");
        if (on_device(size.value)) return refusal("it differs between threads");
        for (const Symbol& symbol : symbols_of(size.value)) {
          BOOST_OUTCOME_TRY(among(scope.values, symbol.name, "a bound symbol"));
        }
        return success();
      },
      [&](const InTensorDataPtrKernelArgId& in) { return among(scope.readable, in.tensor, "a tensor"); },
      [&](const OutTensorDataPtrKernelArgId& out) { return among(scope.writable, out.tensor, "a written tensor"); },
      [&](const NumberKernelArgId& number) -> Result<void> {
        for (const std::string& name : names_in(number.value)) {
          BOOST_OUTCOME_TRY(among(scope.values, name, "a bound symbol"));
        }
        return success();
      });
}

}  // namespace

Result<std::string> ArgumentPlanner::request(const KernelArgId& id, const std::function<std::string()>& make_name) {
  if (const auto found = positions_.find(id); found != positions_.end()) return arguments_[found->second].name;
  BOOST_OUTCOME_TRY(check_computable(id, scope_));
  positions_.emplace(id, arguments_.size());
  arguments_.push_back({id, make_name()});
  return arguments_.back().name;
}

Signature ArgumentPlanner::signature() const {
  Signature signature{arguments_};
  std::ranges::stable_sort(signature.arguments, {}, [](const KernelArgument& argument) {
    const std::string_view kind = argument.id.kind();
    return std::tuple(kind != "input", kind != "output", -argument.id.bytes());
  });
  for (KernelArgument& argument : signature.arguments) {
    argument.offset = signature.bytes;
    signature.bytes += argument.id.bytes();
  }
  return signature;
}

}  // namespace fuseplan
