#pragma once

#include "codegen/graph/graph.hpp"
#include "codegen/sizes/oracle.hpp"

namespace fuseplan {

using BufferId = std::int32_t;

enum class Role : std::uint8_t { parameter, result, workspace };

/// A tensor in device memory, with as much of its layout as the guards fix.
struct Buffer {
  std::string name;
  Role role = Role::workspace;
  DType dtype = DType::f32;
  Shape shape;
  std::vector<DimExpr> strides;
  DimExpr address;  ///< For questions of alignment.
  bool updated = false;

  /// Its name without a workspace buffer's number.
  [[nodiscard]] std::string stem() const { return name.substr(0, name.find('.')); }
};

/// The symbols that a launch binds to a tensor's address and strides.
[[nodiscard]] std::string address_symbol(std::string_view tensor);
[[nodiscard]] std::string stride_symbol(std::string_view tensor, std::size_t axis);

/// `total.7`, for the workspace buffer of node 7. No name of the user's has a dot.
[[nodiscard]] std::string workspace_name(const Graph& graph, NodeId id);

/// A buffer for `node`. For a caller's tensor, it asks which strides are contiguous, 1 or 0.
[[nodiscard]] Buffer make_buffer(std::string name, Role role, const Node& node, Oracle& oracle);

/// i32 where every position in `graph` and every offset in `buffers` fits it, else i64.
[[nodiscard]] DType choose_index_type(const Graph& graph, std::span<const Buffer> buffers, Oracle& oracle);

}  // namespace fuseplan
