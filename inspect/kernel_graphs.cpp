#include "inspect/kernel_graphs.hpp"

#include <algorithm>
#include <set>

#include "codegen/partition/buffers.hpp"

namespace fuseplan {
namespace {

/// The node that each tensor holds once it is written.
using Contents = std::map<std::string, NodeId, std::less<>>;

Contents contents_of(const Graph& graph) {
  Contents contents;
  for (NodeId id = 0; id < graph.size(); ++id) contents.emplace(workspace_name(graph, id), id);
  for (const Output& result : graph.results) contents.emplace(result.name, result.value);
  return contents;
}

class Cutter {
 public:
  Cutter(const Graph& whole, const Contents& contents, const Kernel& kernel) : whole_(whole) {
    for (const KernelArgument& argument : kernel.signature.arguments) {
      const auto* in = std::get_if<InTensorDataPtrKernelArgId>(&argument.id.id);
      const auto held = in != nullptr ? contents.find(in->tensor) : contents.end();
      if (held != contents.end()) loaded_.emplace(held->second, held->first);
    }
    std::set<std::string> written;
    for (const PieceSummary& piece : kernel.pieces) written.insert(piece.writes.begin(), piece.writes.end());
    for (const Update& update : whole.updates) {
      const std::string& name = whole.parameters[update.parameter].name;
      if (written.erase(name) > 0) part_.updates.push_back({parameter(name), update.value});
    }
    for (const std::string& name : written) {
      if (const auto held = contents.find(name); held != contents.end()) part_.results.push_back({name, held->second});
    }
  }

  Graph run() && {
    std::map<NodeId, NodeId> moved;
    for (const NodeId id : needed()) {
      Node node = whole_[id];
      if (const auto* input = std::get_if<Input>(&node.form)) {
        node.form = Input{parameter(whole_.parameters[input->parameter].name)};
      } else if (const auto load = loaded_.find(id); load != loaded_.end()) {
        node.form = Input{parameter(load->second)};
      }
      for_each_operand(node.form, [&](NodeId& operand) { operand = moved.at(operand); });
      moved[id] = part_.add(std::move(node));
    }
    for (Output& result : part_.results) result.value = moved.at(result.value);
    for (Update& update : part_.updates) update.value = moved.at(update.value);
    return std::move(part_);
  }

 private:
  std::int32_t parameter(const std::string& name) {
    const auto [place, is_new] = parameters_.emplace(name, std::ssize(part_.parameters));
    if (is_new) part_.parameters.push_back({name});
    return place->second;
  }

  [[nodiscard]] std::set<NodeId> needed() const {
    std::vector<NodeId> open;
    for (const Output& result : part_.results) open.push_back(result.value);
    for (const Update& update : part_.updates) open.push_back(update.value);
    std::set<NodeId> seen;
    while (!open.empty()) {
      const NodeId id = open.back();
      open.pop_back();
      if (seen.insert(id).second && !loaded_.contains(id))
        std::ranges::copy(operands_of(whole_[id].form), std::back_inserter(open));
    }
    return seen;
  }

  const Graph& whole_;
  std::map<NodeId, std::string> loaded_;
  std::map<std::string, std::int32_t> parameters_;
  Graph part_;
};

}  // namespace

std::vector<Graph> kernel_graphs(const Graph& partitioned, const Plan& plan) {
  const Contents contents = contents_of(partitioned);
  std::vector<Graph> parts;
  for (const Kernel& kernel : plan.kernels) parts.push_back(Cutter(partitioned, contents, kernel).run());
  return parts;
}

}  // namespace fuseplan
