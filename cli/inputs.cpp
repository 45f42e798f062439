#include "cli/inputs.hpp"

#include <algorithm>

#include "cli/tensor_files.hpp"
#include "codegen/call/match_shapes.hpp"
#include "runtime/files.hpp"

namespace fuseplan {
namespace {

template <class T>
Result<T> naming_file(const std::string& path, Result<T> result) {
  if (!result) result.error().message = fmt::format("{}: {}", path, result.error().message);
  return result;
}

}  // namespace

Arguments Inputs::arguments() const {
  Arguments all = numbers;
  for (const auto& [name, tensor] : tensors) all[name] = TensorView{0, tensor.dtype, tensor.shape};
  return all;
}

Result<Inputs> read_inputs(const Fusion& fusion, const Options& options) {
  std::map<std::string, std::optional<DType>, std::less<>> declared;
  for (const ParameterInfo& parameter : fusion.parameters()) declared[parameter.name] = parameter.dtype;
  Inputs inputs;
  const auto claim = [&](const std::string& name) -> Result<void> {
    if (inputs.tensors.contains(name) || inputs.numbers.contains(name)) return usage_error("{} is given twice", name);
    return success();
  };
  for (const std::string& input : options.inputs) {
    std::error_code ignored;
    const auto named = std::filesystem::exists(input, ignored) ? std::nullopt : split_assignment(input);
    if (!named) {
      BOOST_OUTCOME_TRY(const std::string file, read_file(input));
      const auto wanted = [&](std::string_view name) { return declared.contains(name); };
      BOOST_OUTCOME_TRY(HostTensors tensors, naming_file(input, parse_safetensors(file, wanted)));
      for (const auto& [name, tensor] : tensors) {
        BOOST_OUTCOME_TRY(claim(name));
      }
      inputs.tensors.merge(tensors);
      continue;
    }
    const auto& [name, value] = *named;
    BOOST_OUTCOME_TRY(claim(name));
    if (const auto number = parse_number(value)) {
      inputs.numbers[name] = *number;
      continue;
    }
    Result<std::string> file = read_file(value);
    if (!file && !value.ends_with(".npy"))
      return input_error("{}={} is neither a number nor a file that can be read", name, value);
    BOOST_OUTCOME_TRY(file);
    const auto type = declared.contains(name) ? declared.at(name) : std::nullopt;
    BOOST_OUTCOME_TRY(inputs.tensors[name], naming_file(value, parse_npy(file.value(), type)));
  }
  return inputs;
}

Result<void> complete_inputs(const Graph& graph, const Options& options, Inputs& inputs) {
  if (options.dims.empty() && options.like.empty()) return success();
  BOOST_OUTCOME_TRY(const Arguments arguments, example_launch(graph, options, inputs.arguments()));
  BOOST_OUTCOME_TRY(const Bindings bindings, match_shapes(graph, arguments));
  for (const auto& [name, argument] : arguments) {
    const auto* tensor = std::get_if<TensorView>(&argument);
    if (tensor != nullptr && !inputs.tensors.contains(name)) {
      BOOST_OUTCOME_TRY(inputs.tensors[name], random_tensor(graph, bindings, name, *tensor));
    }
  }
  // A number that was never given stays missing: a made-up one would change the results unseen.
  BOOST_OUTCOME_TRY(const Dims dims, parse_dims(options));
  for (const auto& [name, value] : dims) {
    if (arguments.contains(name)) inputs.numbers.emplace(name, arguments.at(name));
  }
  return success();
}

}  // namespace fuseplan
