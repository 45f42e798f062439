#include "inspect/fewest_bytes.hpp"

#include <algorithm>

namespace fuseplan {

double fewest_bytes(const Graph& graph, const Bindings& bindings) {
  const auto count = [&](NodeId id) {
    const auto elements = evaluate(product(graph[id].shape), bindings);
    return elements ? static_cast<double>(elements.value()) : 0.0;
  };
  std::vector<double> needed(graph.size());
  double bytes = 0;
  const auto write = [&](NodeId id) {
    needed[id] = count(id);
    bytes += needed[id] * info(graph[id].dtype).bytes;
  };
  for (const Output& result : graph.results) write(result.value);
  for (const Update& update : graph.updates) {
    NodeId state = update.value;
    while (std::holds_alternative<Overwrite>(graph[state].form) || std::holds_alternative<Scatter>(graph[state].form)) {
      const std::vector<NodeId> operands = operands_of(graph[state].form);
      for (const NodeId operand : operands) needed[operand] += operand == operands[0] ? 0 : count(operand);
      const auto* scatter = std::get_if<Scatter>(&graph[state].form);
      write(scatter != nullptr ? scatter->value : operands[1]);
      state = operands[0];
    }
    const auto* input = std::get_if<Input>(&graph[state].form);
    if (input == nullptr || input->parameter != update.parameter) write(state);
  }
  for (NodeId id = graph.size(); id-- > 0;) {
    if (needed[id] == 0) continue;
    const NodeForm& form = graph[id].form;
    const double wanted = std::min(needed[id], count(id));
    if (std::holds_alternative<Input>(form)) bytes += wanted * info(graph[id].dtype).bytes;
    const bool folds = std::holds_alternative<Reduce>(form) || std::holds_alternative<Scan>(form);
    for (const NodeId operand : operands_of(form))
      needed[operand] += folds && wanted > 0 ? count(operand) * wanted / count(id) : wanted;
  }
  return bytes;
}

}  // namespace fuseplan
