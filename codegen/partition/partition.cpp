#include "codegen/partition/partition.hpp"

#include <algorithm>
#include <ranges>
#include <set>

#include "codegen/partition/cuts.hpp"
#include "codegen/partition/roots.hpp"
#include "codegen/partition/split_reductions.hpp"

namespace fuseplan {
namespace {

/// The frame in which threads do a reduction or a scan together.
std::optional<Frame> frame_of(const Graph& graph, NodeId id) {
  if (const auto* n = std::get_if<Reduce>(&graph[id].form)) return Frame(graph[n->input].shape, n->axes, n->segment);
  if (const auto* n = std::get_if<Scan>(&graph[id].form)) return Frame(graph[n->input].shape, {n->axis}, n->segment);
  return std::nullopt;
}

/// Whether each load of a buffer that `piece` writes is of the element that the same thread then stores.
bool reads_only_what_it_writes(const Piece& piece) {
  const std::vector<bool> used = piece.used_by(piece.stores);
  for (ValueId id = 0; id < piece.formula.size(); ++id) {
    const auto* load = used[id] ? std::get_if<Load>(&piece.formula[id].form) : nullptr;
    const auto clashes = [&](const Store& store) {
      return store.buffer == load->buffer && (store.address != load->address || store.may_collide);
    };
    if (load != nullptr && std::ranges::any_of(piece.stores, clashes)) return false;
  }
  return true;
}

class Partitioner {
 public:
  Partitioner(const Graph& graph, Oracle& oracle, int argument_budget)
      : graph_(graph), oracle_(oracle), budget_(argument_budget), placements_(graph.size()), reasons_(graph.size()) {
    std::map<std::int32_t, BufferId> parameter_buffers;
    const auto parameter_buffer = [&](std::int32_t parameter, NodeId like) {
      const auto [place, is_new] = parameter_buffers.emplace(parameter, std::ssize(buffers_));
      if (is_new) add_buffer(graph.parameters[parameter].name, Role::parameter, like);
      return place->second;
    };
    for (NodeId id = 0; id < graph.size(); ++id) {
      for (const NodeId operand : operands_of(graph[id].form)) ++placements_[operand].uses;
      if (const auto* input = std::get_if<Input>(&graph[id].form)) {
        placements_[id].source = parameter_buffer(input->parameter, id);
      }
    }
    for (const Output& result : graph.results) {
      ++placements_[result.value].uses;
      const BufferId buffer = add_buffer(result.name, Role::result, result.value);
      std::ranges::copy(sections_of(graph, result.value, buffer), std::back_inserter(results_));
    }
    // A later update tends to read what earlier ones write, so it is placed first.
    std::vector<Update> updates = graph.updates;
    std::ranges::stable_sort(updates, std::greater{}, &Update::value);
    for (const Update& update : updates) {
      ++placements_[update.value].uses;
      const BufferId buffer = parameter_buffer(update.parameter, update.value);
      buffers_[buffer].updated = true;
      std::ranges::copy(effects_of(graph, update, buffer), std::back_inserter(effects_));
    }
    index_type_ = choose_index_type(graph, buffers_, oracle);
  }

  /// Nothing if a parameter would be read after it is written, which `stage_updates` rules out.
  std::optional<Partition> run(bool stage_updates) && {
    for (const Need& need : forced_cuts(graph_, budget_)) cut(need);
    std::vector<std::pair<int, Root>> results;
    for (const Root& root : results_) results.emplace_back(precedence(root), root);
    std::ranges::stable_sort(results, {}, [](const auto& ranked) { return ranked.first; });
    for (const auto& [rank, root] : results) {
      if (!root.origin.empty() || !writers_.contains(root.buffer)) place(root);
    }
    if (stage_updates) std::ranges::for_each(effects_, [&](const Root& effect) { stage(effect); });
    for (const Root& effect : effects_) place(effect);
    if (!updates_follow_reads()) return std::nullopt;

    Partition result{std::move(buffers_), {}, index_type_};
    for (Draft& draft : drafts_) result.pieces.push_back(std::move(draft.piece));
    std::ranges::stable_sort(result.pieces, {}, &Piece::level);
    return result;
  }

 private:
  BufferId add_buffer(std::string name, Role role, NodeId node) {
    buffers_.push_back(make_buffer(std::move(name), role, graph_[node], oracle_));
    return static_cast<BufferId>(buffers_.size()) - 1;
  }

  Setting setting() { return {graph_, buffers_, placements_, oracle_, index_type_}; }

  /// The reductions and scans that a root inlines outside any other, the latest first.
  [[nodiscard]] std::vector<NodeId> top_folds(const Root& root) const {
    std::vector<NodeId> folds;
    for (std::set<NodeId> open{written_value(graph_, root)}; !open.empty();) {
      const NodeId id = open.extract(std::prev(open.end())).value();
      const NodeForm& form = graph_[id].form;
      if (placements_[id].source || std::holds_alternative<Scatter>(form)) continue;
      if (std::holds_alternative<Reduce>(form) || std::holds_alternative<Scan>(form)) {
        folds.push_back(id);
      } else {
        for (const NodeId operand : operands_of(form)) open.insert(operand);
      }
    }
    return folds;
  }

  /// Rows come first, since column sums can join them, and anything can take in work that has no folds.
  [[nodiscard]] int precedence(const Root& root) const {
    const std::vector<NodeId> folds = top_folds(root);
    const auto by_rows = [&](NodeId id) {
      const auto frame = frame_of(graph_, id);
      return frame && sweeps_last_axis(frame->shape, frame->swept) && !std::ranges::count(frame->swept, 0);
    };
    return folds.empty() ? 2 : std::ranges::any_of(folds, by_rows) ? 0 : 1;
  }

  /// Stores a node, so that later pieces load it.
  void cut(const Need& need) {
    const NodeId id = need.node;
    if (!reasons_[id].empty() || is_empty(graph_[id])) return;
    const auto result =
        std::ranges::find_if(results_, [&](const Root& root) { return root.node == id && root.origin.empty(); });
    const BufferId buffer =
        result != results_.end() ? result->buffer : add_buffer(workspace_name(graph_, id), Role::workspace, id);
    if (!writers_.contains(buffer)) place({id, buffer});
    placements_[id].source = buffer;
    placements_[id].piece = writers_.at(buffer);
    reasons_[id] = need.reason;
  }

  /// Takes the operands of an update through the workspace.
  void stage(const Root& effect) {
    std::vector<NodeId> operands{effect.node};
    if (effect.partly) {
      operands = operands_of(graph_[effect.node].form);
      operands.erase(operands.begin());
    }
    for (NodeId id : operands) {
      while (const auto* expand = std::get_if<Expand>(&graph_[id].form)) id = expand->input;
      if (!std::holds_alternative<Number>(graph_[id].form))
        cut({id, "is computed wholly before a parameter is written"});
    }
  }

  void place(const Root& root) {
    if (is_empty(graph_[written_value(graph_, root)])) return;
    const auto* scatter = std::get_if<Scatter>(&graph_[root.node].form);
    if (scatter != nullptr && !root.origin.empty()) cut({root.node, "is read after elements were put into it"});
    if (scatter != nullptr && !root.partly && !placements_[root.node].source) {
      place({scatter->target, root.buffer});
      place({root.node, root.buffer, true});
      return;
    }
    while (!join_a_piece(root)) {
      Draft draft = own_draft(root);
      if (draft.needs.empty()) {
        const int number = static_cast<int>(drafts_.size());
        draft.piece.level = least_level(draft, root, number);
        drafts_.push_back(draft);
        commit(std::move(draft), root, number);
        return;
      }
      std::ranges::stable_sort(draft.needs, {}, &Need::node);
      for (const Need& need : draft.needs) cut(need);
    }
  }

  /// The root alone, in the frame of one of its folds if there is one that suits it.
  Draft own_draft(const Root& root) {
    const int number = static_cast<int>(drafts_.size());
    std::vector<NodeId> folds = top_folds(root);
    std::ranges::stable_partition(folds, [&](NodeId id) { return !is_short(id); });
    for (const NodeId fold : folds) {
      Draft draft(frame_of(graph_, fold).value(), number);
      if (!draft.add(root, setting()) || std::ranges::count(draft.folded, fold) == 0) continue;
      // Two unrelated reductions that meet in a small result run side by side, instead of one after the other.
      const auto is_sibling = [&](const Need& need) { return std::ranges::count(folds, need.node) > 0; };
      if (draft.piece.stores[0].span == Span::row && std::ranges::any_of(draft.needs, is_sibling)) {
        draft.needs.push_back({fold, "is a reduction that meets another of a different shape"});
      }
      return draft;
    }
    Draft draft(Frame(graph_[written_value(graph_, root)].shape), number);
    const bool added = draft.add(root, setting());
    const bool stuck = std::ranges::count(draft.needs, root.node, &Need::node) > 0;
    expect(added && !stuck, "a root fits a frame of its own");
    return draft;
  }

  bool is_short(NodeId id) {
    const auto* reduce = std::get_if<Reduce>(&graph_[id].form);
    return reduce != nullptr && reduce->segment == 0 &&
           oracle_.at_most(product(on_axes(graph_[reduce->input].shape, reduce->axes)), short_fold);
  }

  bool join_a_piece(const Root& root) {
    if (const auto owner = placements_[root.node].piece; owner && !placements_[root.node].source) {
      Draft draft = drafts_[*owner];
      expect(draft.add(root, setting()) && draft.needs.empty(), "the piece that does a fold can store it");
      commit(std::move(draft), root, *owner);
      return true;
    }
    // Looking only at the latest pieces keeps planning linear.
    constexpr int most_tries = 8;
    const int count = static_cast<int>(drafts_.size());
    for (int number = count - 1; number >= std::max(count - most_tries, 0); --number) {
      const Draft& before = drafts_[number];
      if (!may_suit(before.piece, root)) continue;
      Draft draft = before;
      if (draft.add(root, setting()) && draft.needs.empty() && gains(before.piece, draft.piece, root) &&
          least_level(draft, root, number) <= draft.piece.level && within_budget(draft.piece) &&
          reads_only_what_it_writes(draft.piece)) {
        commit(std::move(draft), root, number);
        return true;
      }
    }
    return false;
  }

  [[nodiscard]] bool may_suit(const Piece& piece, const Root& root) const {
    constexpr std::size_t most_stores = 32;
    const auto* reduce = std::get_if<Reduce>(&graph_[root.node].form);
    const bool partial = reduce != nullptr && reduce->segment != 0;
    const DimExpr count = product(graph_[partial ? reduce->input : written_value(graph_, root)].shape);
    const Frame& frame = piece.frame;
    return piece.stores.size() < most_stores && (count == frame.rows || count == frame.rows * frame.length);
  }

  /// Whether the newest store shares a load with the others, or would have had a piece just like this one.
  [[nodiscard]] bool gains(const Piece& before, const Piece& after, const Root& root) const {
    const std::vector<bool> old = before.used_by(before.stores);
    const std::vector<bool> now = after.used_by(std::span(after.stores).last(1));
    bool folds = false;
    for (ValueId id = 0; id < after.formula.size(); ++id) {
      const Value& value = after.formula[id];
      if (!now[id]) continue;
      folds = folds || std::holds_alternative<RowFold>(value.form) || std::holds_alternative<RunningSum>(value.form);
      const bool moves_bytes = std::holds_alternative<Load>(value.form) || std::holds_alternative<Draw>(value.form);
      if (id < before.formula.size() && old[id] && moves_bytes && value.varying != 0) return true;
    }
    return folds || (!before.frame.folds && before.frame.shape == graph_[written_value(graph_, root)].shape);
  }

  [[nodiscard]] bool within_budget(const Piece& piece) const {
    constexpr ValueId most_values = 4096;
    return argument_weight(piece, graph_, buffers_) <= budget_ && piece.formula.size() <= most_values;
  }

  /// After the pieces that it loads from, and after every other use of the buffer that it writes.
  [[nodiscard]] int least_level(const Draft& draft, const Root& root, int number) const {
    int level = 0;
    const auto follow = [&](int other) { level = std::max(level, drafts_[other].piece.level + 1); };
    for (const NodeId id : draft.read) {
      if (const auto producer = placements_[id].piece) follow(*producer);
    }
    if (const auto writer = writers_.find(root.buffer); writer != writers_.end() && root.origin.empty())
      follow(writer->second);
    if (const auto readers = readers_.find(root.buffer); readers != readers_.end()) {
      for (const int reader : readers->second) {
        if (reader != number) follow(reader);
      }
    }
    return level;
  }

  void commit(Draft draft, const Root& root, int number) {
    const auto note = [&](std::string reason) {
      if (std::ranges::count(draft.piece.reasons, reason) == 0) draft.piece.reasons.push_back(std::move(reason));
    };
    if (const auto readers = readers_.find(root.buffer);
        readers != readers_.end() && readers->second != std::set{number}) {
      note(fmt::format("{} is written only after an earlier kernel has read it", buffers_[root.buffer].name));
    }
    if (writers_.contains(root.buffer) && root.origin.empty())
      note(fmt::format("the writes to {} keep their order", buffers_[root.buffer].name));
    for (const NodeId id : std::exchange(draft.read, {})) {
      const Node& node = graph_[id];
      readers_[placements_[id].source.value_or(0)].insert(number);
      if (reasons_[id].empty()) continue;
      note(fmt::format("{} on line {} {}", node.name.empty() ? "a value" : node.name, node.where.line, reasons_[id]));
    }
    for (const NodeId id : draft.folded) {
      if (!is_short(id)) placements_[id].piece = number;
    }
    for (const NodeId id : std::exchange(draft.computed, {})) placements_[id].computed = true;
    writers_[root.buffer] = number;
    drafts_[number] = std::move(draft);
  }

  [[nodiscard]] bool updates_follow_reads() const {
    for (int number = 0; number < std::ssize(drafts_); ++number) {
      const Piece& piece = drafts_[number].piece;
      for (const Store& store : piece.stores) {
        const auto readers = readers_.find(store.buffer);
        if (!buffers_[store.buffer].updated || readers == readers_.end()) continue;
        const auto in_time = [&](int reader) {
          return reader == number ? reads_only_what_it_writes(piece) : drafts_[reader].piece.level < piece.level;
        };
        if (!std::ranges::all_of(readers->second, in_time)) return false;
      }
    }
    return true;
  }

  const Graph& graph_;
  Oracle& oracle_;
  int budget_;
  DType index_type_ = DType::i32;
  std::vector<Buffer> buffers_;
  std::vector<Root> results_, effects_;
  std::vector<Placement> placements_;
  std::vector<std::string_view> reasons_;  ///< For each node that is cut.
  std::vector<Draft> drafts_;
  std::map<BufferId, int> writers_;  ///< The last piece to write each buffer.
  std::map<BufferId, std::set<int>> readers_;
};

}  // namespace

Partition partition(const Graph& graph, Oracle& oracle, int argument_budget) {
  std::optional<Partition> result = Partitioner(graph, oracle, argument_budget).run(false);
  if (!result) result = Partitioner(graph, oracle, argument_budget).run(true);
  if (!result) broken("staged updates follow every read");
  return std::move(*result);
}

}  // namespace fuseplan
