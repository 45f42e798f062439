#include "tests/fuzz/case.hpp"

#include <fmt/format.h>

namespace fuseplan::fuzz {

std::string Case::text() const {
  std::vector<std::string> parameters;
  for (const TensorInput& tensor : tensors) parameters.push_back(tensor.name + ": " + tensor.annotation);
  for (const auto& [name, number] : numbers)
    parameters.push_back(name + (std::holds_alternative<double>(number) ? ": float" : ": int"));
  if (far) parameters.emplace_back("far: u8[2]");
  std::string text = fmt::format("def f({}):\n", fmt::join(parameters, ", "));
  for (const std::string& line : lines) text += fmt::format("    {}\n", line);
  if (far) text += "    far += 1\n";
  std::vector<std::string> names;
  for (const Checked& result : results) names.push_back(result.name);
  return text + fmt::format("    return {}\n", fmt::join(names, ", "));
}

Arguments Case::arguments() const {
  Arguments all = numbers;
  if (far) all["far"] = TensorView{0, DType::u8, {2}};
  for (const TensorInput& tensor : tensors) all[tensor.name] = TensorView{0, tensor.dtype, tensor.shape};
  return all;
}

Case shrink(Case failing) {
  const auto attempt = [&](Case smaller) {
    const std::string fault = fault_of(smaller);
    const bool still_fails = !fault.empty() && !fault.starts_with("refused");
    if (still_fails) failing = std::move(smaller);
  };
  const auto drop_each = [&](auto list) {
    for (std::size_t at = (failing.*list).size(); at-- > 0;) {
      Case smaller = failing;
      (smaller.*list).erase((smaller.*list).begin() + static_cast<std::ptrdiff_t>(at));
      attempt(std::move(smaller));
    }
  };
  for (bool Case::* oddity : {&Case::odd_layouts, &Case::far, &Case::general}) {
    Case plainer = failing;
    if (std::exchange(plainer.*oddity, false)) attempt(std::move(plainer));
  }
  drop_each(&Case::results);
  drop_each(&Case::lines);
  drop_each(&Case::tensors);
  return failing;
}

std::string report(const Case& trial, std::string_view fault) {
  std::string text = fmt::format(
      "# fuzz --seed {} --count 1\n# {}\n# sm_{}, clusters of {}, {} bytes of shared memory{}{}\n", trial.seed,
      fault.substr(0, fault.find('\n')), trial.target.architecture, trial.target.cluster_limit,
      trial.target.shared_bytes, trial.general ? ", general variant" : "", trial.odd_layouts ? ", odd layouts" : "");
  for (const TensorInput& tensor : trial.tensors)
    text += fmt::format("# {}: [{}]\n", tensor.name, fmt::join(tensor.shape, ", "));
  for (const auto& [name, number] : trial.numbers) {
    const auto* real = std::get_if<double>(&number);
    text += real != nullptr ? fmt::format("# {}={}\n", name, *real)
                            : fmt::format("# {}={}\n", name, std::get<std::int64_t>(number));
  }
  return text + trial.text();
}

}  // namespace fuseplan::fuzz
