#pragma once

#include "codegen/partition/piece.hpp"

namespace fuseplan {

/// What the partitioner has settled about one node.
struct Placement {
  std::optional<BufferId> source;  ///< Where pieces read it from, if they don't compute it.
  std::optional<int> piece;        ///< The piece that fills `source`, or that alone may do this long fold.
  bool computed = false;           ///< Some piece computes it.
  int uses = 0;
};

/// All that a piece is built against.
struct Setting {
  const Graph& graph;
  const std::vector<Buffer>& buffers;
  const std::vector<Placement>& placements;
  Oracle& oracle;
  DType index_type;
};

/// A node that must be stored by an earlier kernel before the piece can go on.
struct Need {
  NodeId node;
  std::string_view reason;  ///< Completes "the value ...".
};

/// Something to write: all of `node` to `buffer`, or with `partly` just what an Overwrite or a Scatter changes.
struct Root {
  NodeId node = 0;
  BufferId buffer = 0;
  bool partly = false;
  Indices origin;  ///< If it is given, the node is one section of the buffer and begins here, and is cast to its type.
};

/// Whether a node has no elements at any launch. Nothing reads or writes such a one.
[[nodiscard]] inline bool is_empty(const Node& node) { return std::ranges::count(node.shape, DimExpr(0)) > 0; }

/// The node whose shape a root's work has.
[[nodiscard]] NodeId written_value(const Graph& graph, const Root& root);

/// A piece under construction. It turns nodes into scalar values by pushing the index of each view, join and gather
/// down to the loads. The partitioner copies it to try a root, and drops the copy if the root does not fit.
class Draft {
 public:
  Draft(Frame frame, int number) : piece(std::move(frame)), number_(number) {}

  /// Adds a store for `root`. False if its shape does not suit the frame; it is only good if `needs` stays empty too.
  bool add(const Root& root, const Setting& setting);

  Piece piece;
  std::vector<Need> needs;
  std::vector<NodeId> read;      ///< The stored nodes that it loads.
  std::vector<NodeId> folded;    ///< The reductions and scans that its threads do together.
  std::vector<NodeId> computed;  ///< The elementwise nodes that it computes.

 private:
  friend class PushDown;
  using Key = std::tuple<NodeId, Indices, std::optional<ValueId>>;

  int number_;
  int serial_loops_ = 0;
  boost::unordered_flat_map<Key, ValueId> known_;
};

}  // namespace fuseplan
