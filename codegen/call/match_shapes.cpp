#include "codegen/call/match_shapes.hpp"

#include <algorithm>

#include "codegen/call/call.hpp"
#include "codegen/language/spelling.hpp"

namespace fuseplan {
namespace {

Result<Call> example_call(const Convention& convention, const Arguments& arguments) {
  std::vector<std::string_view> names;
  for (const Port& port : convention.parameters()) names.emplace_back(port.name);
  BOOST_OUTCOME_TRY(const std::vector<Operand> operands, in_order(convention.name, names, arguments));
  Call call;
  BOOST_OUTCOME_TRY(call.take_example(convention, operands, {}));
  return call;
}

}  // namespace

Result<Bindings> match_shapes(const Graph& graph, const Arguments& arguments) {
  const Convention convention(graph);
  BOOST_OUTCOME_TRY(const Call call, example_call(convention, arguments));
  return call.bindings();
}

Result<TensorViews> result_forms(const Graph& graph, const Arguments& arguments) {
  const Convention convention(graph);
  BOOST_OUTCOME_TRY(const Call call, example_call(convention, arguments));
  TensorViews forms;
  for (const auto& [name, dtype, shape] : call.result_forms()) forms.emplace(name, TensorView{0, dtype, shape});
  return forms;
}

Result<std::vector<Operand>> in_order(std::string_view fusion, std::span<const std::string_view> parameters,
                                      const Arguments& arguments) {
  std::vector<Operand> operands(parameters.size());
  for (const auto& [name, argument] : arguments) {
    const auto place = std::ranges::find(parameters, name);
    if (place == parameters.end()) {
      return input_error("'{}' has no parameter '{}', only {}{}", fusion, name, listing(parameters),
                         suggestion(name, parameters));
    }
    operands[place - parameters.begin()] = argument;
  }
  return operands;
}

}  // namespace fuseplan
