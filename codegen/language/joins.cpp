#include "codegen/language/joins.hpp"

#include "codegen/language/elementwise.hpp"
#include "codegen/language/types.hpp"
#include "codegen/language/views.hpp"

namespace fuseplan::language {
namespace {

/// A balanced tree, so that finding an element's part takes few tests.
NodeId join_nodes(Builder& builder, std::span<const NodeId> parts, Shape shape, int axis) {
  if (parts.size() == 1) return parts[0];
  const NodeId first = join_nodes(builder, parts.first(parts.size() / 2), shape, axis);
  const NodeId second = join_nodes(builder, parts.subspan(parts.size() / 2), shape, axis);
  shape[axis] = builder[first].shape[axis] + builder[second].shape[axis];
  return builder.add(Concat{first, second, axis}, builder[first].dtype, std::move(shape));
}

/// A tensor and the value that stands in beyond its ends, as nodes of one type.
struct Filled {
  NodeId tensor, fill;
};

Result<Filled> with_fill(Builder& builder, const Tensor& x, const Value& fill) {
  if (const auto* tensor = fill.as<Tensor>(); tensor != nullptr && builder.rank(*tensor) != 0) {
    return builder.fail("the value to fill with must be a number, not of the shape {}", show(builder.shape(*tensor)));
  }
  const DType dtype = moved_as(builder, std::array{Value(x), fill}, x.type);
  BOOST_OUTCOME_TRY(const NodeId node, operand_node(builder, fill, dtype));
  return Filled{convert_node(builder, x.node, dtype), node};
}

/// Reads `x`, broadcast to `source`, at `ids`, broadcast to `shape`.
Result<Tensor> gather(Builder& builder, const Tensor& x, const Shape& source, NodeId ids, const Shape& shape, int axis,
                      const Value& fill) {
  Gather form{x.node, expand(builder, ids, shape), axis, std::nullopt};
  if (!fill.is<None>()) {
    BOOST_OUTCOME_TRY(const Filled filled, with_fill(builder, x, fill));
    form.input = filled.tensor;
    form.fill = filled.fill;
  }
  form.input = expand(builder, form.input, source);
  return Tensor{builder.add(form, builder[form.input].dtype, shape), x.type};
}

}  // namespace

Result<Tensor> concat(Builder& builder, std::span<const Tensor> parts, int axis) {
  Shape shape = builder.shape(parts[0]);
  std::vector<NodeId> nodes;
  for (const Tensor& part : parts) {
    const Shape& own = builder.shape(part);
    for (int other = 0; other < std::ssize(shape); ++other) {
      if (other == axis || own[other] == shape[other]) continue;
      const auto message = fmt::format("the parts have sizes {{}} and {{}} on axis {}, which must be equal", other);
      BOOST_OUTCOME_TRY(builder.require(builder.equal(shape[other], own[other]), message, {shape[other], own[other]}));
      shape[other] = plainer(shape[other], own[other]);
    }
    const bool needed = own[axis] != 0 || (nodes.empty() && &part == &parts.back());
    if (needed) nodes.push_back(part.node);
  }
  return Tensor{join_nodes(builder, nodes, shape, axis), parts[0].type};
}

Result<Tensor> pad(Builder& builder, const Tensor& x, std::span<const Padding> widths, const Value& value) {
  BOOST_OUTCOME_TRY(const Filled filled, with_fill(builder, x, value));
  NodeId node = filled.tensor;
  for (int axis = 0; axis < std::ssize(widths); ++axis) {
    Shape shape = builder[node].shape;
    std::vector<NodeId> parts;
    const auto add_border = [&](const DimExpr& width) {
      shape[axis] = width;
      if (width != 0) parts.push_back(expand(builder, filled.fill, shape));
      return builder.require_size(width);
    };
    BOOST_OUTCOME_TRY(add_border(widths[axis].before));
    parts.push_back(node);
    BOOST_OUTCOME_TRY(add_border(widths[axis].after));
    node = join_nodes(builder, parts, shape, axis);
  }
  return Tensor{node, x.type};
}

Result<void> check_ids(const Builder& builder, const Tensor& ids) {
  if (ids.type == DType::boolean) {
    return builder.fail("a boolean mask can't be an index; keep the shape, and choose with where(mask, a, b)");
  }
  if (is_float(ids.type)) return builder.fail("indices must be integers, not {}; cast them with i64", show(ids.type));
  return success();
}

Result<Tensor> take(Builder& builder, const Tensor& x, const Tensor& ids, int axis, const Value& fill) {
  BOOST_OUTCOME_TRY(check_ids(builder, ids));
  const Shape& source = builder.shape(x);
  Shape shape(source.begin(), source.begin() + axis);
  shape.insert(shape.end(), builder.shape(ids).begin(), builder.shape(ids).end());
  shape.insert(shape.end(), source.begin() + axis + 1, source.end());
  const Tensor aligned = insert_axes(builder, ids, builder.rank(ids), builder.rank(x) - axis - 1);
  return gather(builder, x, source, aligned.node, shape, axis, fill);
}

Result<Tensor> take_along_axis(Builder& builder, const Tensor& x, const Tensor& ids, int axis, const Value& fill) {
  BOOST_OUTCOME_TRY(check_ids(builder, ids));
  if (builder.rank(ids) != builder.rank(x)) {
    return builder.fail("the indices have rank {} and the tensor rank {}; make them equal, as in ids[:, None]",
                        builder.rank(ids), builder.rank(x));
  }
  Shape others = builder.shape(x);
  others[axis] = 1;
  BOOST_OUTCOME_TRY(const Shape shape, broadcast_shapes(builder, others, builder.shape(ids)));
  Shape source = shape;
  source[axis] = builder.shape(x)[axis];
  return gather(builder, x, source, ids.node, shape, axis, fill);
}

}  // namespace fuseplan::language
