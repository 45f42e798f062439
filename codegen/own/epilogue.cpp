#include "codegen/own/epilogue.hpp"
#include <algorithm>

#include <numeric>

#include "codegen/emit/values.hpp"
#include "codegen/export/round_products.hpp"
#include "codegen/partition/resolve_broadcasts.hpp"
#include "codegen/partition/roots.hpp"

namespace fuseplan {
namespace {

/// The buffer that stands for the kernel's own values.
constexpr BufferId given = 0;

Error refusal(const Graph& graph, NodeId node, std::string_view cause) {
  return input_error("an epilogue has to be elementwise, but '{}' {}", graph.name, cause).at(graph[node].where);
}

/// The epilogue as one piece over the shape of its first parameter.
Result<Piece> draft_piece(const Graph& graph, Oracle& oracle, std::vector<Buffer>& buffers, DType& index_type) {
  const Parameter& first = graph.parameters[0];
  const Shape& shape = first.shape.value();
  buffers.push_back(make_buffer(first.name, Role::workspace, {Iota{}, first.dtype, shape}, oracle));
  std::map<std::int32_t, BufferId> of_parameter{{0, given}};
  const auto parameter_buffer = [&](std::int32_t parameter, NodeId like) {
    const auto [place, is_new] = of_parameter.emplace(parameter, std::ssize(buffers));
    if (is_new) buffers.push_back(make_buffer(graph.parameters[parameter].name, Role::parameter, graph[like], oracle));
    return place->second;
  };
  std::vector<Placement> placements(graph.size());
  for (NodeId id = 0; id < graph.size(); ++id) {
    const NodeForm& form = graph[id].form;
    const auto* gather = std::get_if<Gather>(&form);
    if (std::holds_alternative<Reduce>(form) || std::holds_alternative<Scan>(form))
      return refusal(graph, id, "reduces");
    if (std::holds_alternative<Scatter>(form) || (gather != nullptr && !gather->fill))
      return refusal(graph, id, "uses ids that may be out of range; take() with fill= is allowed");
    for (const NodeId operand : operands_of(form)) ++placements[operand].uses;
    if (const auto* input = std::get_if<Input>(&form)) placements[id].source = parameter_buffer(input->parameter, id);
  }
  std::vector<Root> roots;
  for (const Output& result : graph.results) {
    roots.push_back({result.value, static_cast<BufferId>(buffers.size())});
    buffers.push_back(make_buffer(result.name, Role::result, graph[result.value], oracle));
  }
  for (const Update& update : graph.updates) {
    const BufferId buffer = parameter_buffer(update.parameter, update.value);
    buffers[buffer].updated = true;
    std::ranges::copy(effects_of(graph, update, buffer), std::back_inserter(roots));
  }
  index_type = choose_index_type(graph, buffers, oracle);
  Draft draft(Frame(shape), 0);
  for (const Root& root : roots) {
    const bool same_shape = graph[root.node].shape == shape && !root.partly;
    if (!same_shape || !draft.add(root, {graph, buffers, placements, oracle, index_type}) || !draft.needs.empty())
      return refusal(graph, root.node, fmt::format("does not write one element for each of '{}'", first.name));
  }
  return std::move(draft.piece);
}

}  // namespace

Result<EpilogueCode> emit_epilogue(const Graph& epilogue, const LaunchScope& scope, Oracle& oracle) {
  // The user's NVRTC options may turn contraction on.
  const Graph graph = round_products(resolve_broadcasts(epilogue, oracle));
  std::vector<Buffer> buffers;
  DType index_type = DType::i32;
  BOOST_OUTCOME_TRY(const Piece piece, draft_piece(graph, oracle, buffers, index_type));

  Writer writer(scope, index_type, oracle);
  KernelContext context{graph, buffers, std::vector<bool>(buffers.size()), writer};
  for (const Store& store : piece.stores) context.written[store.buffer] = true;
  writer.open();
  const Expr element = writer.local(writer.name(buffers[given].name));
  EpilogueCode code{fmt::format("{} {}", info(buffers[given].dtype).cuda, element.text)};
  for (std::int32_t axis = 0; axis < std::ssize(piece.frame.axes); ++axis) {
    const Expr index = writer.local(writer.name(fmt::format("index{}", axis)));
    writer.define(axis, index);
    code.parameters += fmt::format(", {} {}", writer.index_type(), index.text);
  }
  for (ValueId id = 0; id < piece.formula.size(); ++id) {
    const auto* load = std::get_if<Load>(&piece.formula[id].form);
    if (load == nullptr || (load->buffer != given && !context.written[load->buffer])) continue;
    const Buffer& buffer = buffers[load->buffer];
    if (load->mask || load->address != dot(piece.frame.axes, buffer.strides))
      return refusal(graph, piece.formula[id].node, fmt::format("reads other elements of '{}'", buffer.name));
    if (load->buffer == given) writer.innermost().values.emplace(id, element);
  }
  std::vector<std::size_t> stores(piece.stores.size());
  std::iota(stores.begin(), stores.end(), 0);
  ValueWriter(context, piece).store(stores);
  code.body = writer.close();
  code.signature = writer.signature();
  return code;
}

}  // namespace fuseplan
