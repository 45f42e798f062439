#include "tests/fusions.hpp"

#include "codegen/call/match_shapes.hpp"
#include "codegen/graph/evaluate.hpp"
#include "codegen/graph/simplify.hpp"
#include "codegen/language/language.hpp"
#include "codegen/pipeline.hpp"
#include "inspect/compare.hpp"
#include "runtime/files.hpp"

namespace fuseplan::testing {

Target target_of(std::string_view architecture) { return must(target_named(architecture)); }

Graph fusion_of(std::string_view text) { return simplify(must(elaborate(must(parse(text)), ""))); }

Graph example_graph(std::string_view file, std::string_view fusion) {
  const char* folder = std::getenv("FUSEPLAN_EXAMPLES");
  const std::string text = must(read_file(std::filesystem::path(folder != nullptr ? folder : "examples") / file));
  return simplify(must(elaborate(must(parse(text)), fusion)));
}

Plan plan_of(const Graph& graph, const Dims& dims, const Target& target) {
  return must(make_plan(graph, target, must(match_shapes(graph, must(example_arguments(graph, dims))))));
}

HostTensor tensor_of(DType dtype, Extents shape, const std::vector<double>& values) {
  HostTensor tensor = must(HostTensor::allocate(dtype, std::move(shape)));
  for (std::size_t at = 0; at < tensor.size(); ++at)
    tensor.set(at, convert(Scalar::of(values[at % values.size()]), DType::f64, dtype));
  return tensor;
}

HostTensors run(const Graph& graph, const HostTensors& tensors, const Arguments& numbers, const Target& target,
                bool general) {
  const CompileOptions options{on_real_gpu() ? std::nullopt : std::optional(target), general};
  return must(executable_of(graph, open_test_device(target), options).run(tensors, numbers));
}

HostTensors evaluated(const Graph& graph, const HostTensors& tensors, const Arguments& numbers) {
  Arguments arguments = numbers;
  for (const auto& [name, tensor] : tensors) arguments[name] = TensorView{0, tensor.dtype, tensor.shape};
  return must(evaluate(graph, must(match_shapes(graph, arguments)), tensors));
}

std::string difference_at(const Graph& graph, const Dims& dims, const Target& target, bool general) {
  Arguments arguments = must(example_arguments(graph, dims));
  const Bindings bindings = must(match_shapes(graph, arguments));
  HostTensors tensors;
  for (const auto& [name, argument] : arguments) {
    if (const auto* form = std::get_if<TensorView>(&argument))
      tensors[name] = must(random_tensor(graph, bindings, name, *form));
  }
  std::erase_if(arguments, [&](const auto& named) { return tensors.contains(named.first); });
  return first_difference(run(graph, tensors, arguments, target, general), evaluated(graph, tensors, arguments))
      .value_or("");
}

}  // namespace fuseplan::testing
