#include "inspect/fewest_bytes.hpp"

#include <algorithm>
#include <span>

namespace fuseplan {
namespace {

double elements_of(const Node& node, const Bindings& bindings) {
  const auto elements = evaluate(product(node.shape), bindings);
  return elements ? static_cast<double>(elements.value()) : 0.0;
}

/// The memory that a value lies in between unfused kernels.
struct Storage {
  double elements = 0;
  int width = 0;
};

}  // namespace

double fewest_bytes(const Graph& graph, const Bindings& bindings) {
  const auto count = [&](NodeId id) { return elements_of(graph[id], bindings); };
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

double unfused_bytes(const Graph& graph, const Bindings& bindings) {
  std::vector<Storage> stored;
  double bytes = 0;
  for (const Node& node : graph.nodes) {
    const std::vector<NodeId> operands = operands_of(node.form);
    Storage own{elements_of(node, bindings), info(node.dtype).bytes};
    const auto read = [&](NodeId id, double most) { bytes += std::min(stored[id].elements, most) * stored[id].width; };
    const auto view = [&] {
      own = {std::min(own.elements, stored[operands[0]].elements), std::min(own.width, stored[operands[0]].width)};
    };
    const auto compute = [&] {
      int widest = 0;
      for (const NodeId operand : operands) {
        read(operand, std::holds_alternative<Reduce>(node.form) ? stored[operand].elements : own.elements);
        if (graph[operand].dtype == node.dtype) widest = std::max(widest, stored[operand].width);
      }
      if (widest > 0) own.width = widest;
      bytes += own.elements * own.width;
    };
    const auto update = [&](NodeId value) {
      const double written = elements_of(graph[value], bindings);
      for (const NodeId operand : std::span(operands).subspan(1)) read(operand, written);
      bytes += written * own.width;
    };
    match(
        node.form, [](const Input&) {}, [&](const Number&) { own = {}; }, [&](const Iota&) { own = {}; },
        [&](const Uniform&) { compute(); }, [&](const Elementwise&) { compute(); }, [&](const Cast&) { view(); },
        [&](const Expand&) { view(); }, [&](const Reshape&) { view(); }, [&](const View&) { view(); },
        [&](const Concat&) { compute(); }, [&](const Gather&) { compute(); }, [&](const Reduce&) { compute(); },
        [&](const Scan&) { compute(); }, [&](const Overwrite& n) { update(n.value); },
        [&](const Scatter& n) { update(n.value); });
    stored.push_back(own);
  }
  // A result that is only a view or a cast still has to be copied.
  return std::max(bytes, fewest_bytes(graph, bindings));
}

}  // namespace fuseplan
