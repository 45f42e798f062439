#include "codegen/language/updates.hpp"

#include "codegen/language/elementwise.hpp"
#include "codegen/language/joins.hpp"
#include "codegen/language/types.hpp"

namespace fuseplan::language {
namespace {

std::string_view relation(const Alias& alias) {
  return alias.kind == Alias::Kind::view ? "a view of" : "another name for";
}

/// `value` as it is written to a part of `shape`. As in NumPy, it may have more leading axes if they have size 1.
Result<NodeId> written(Builder& builder, const Value& value, DType dtype, const Shape& shape) {
  BOOST_OUTCOME_TRY(const Tensor tensor, cast_value(builder, value, dtype));
  const Shape& own = builder.shape(tensor);
  Axes extra;
  for (std::int32_t axis = 0; axis < std::ssize(own) - std::ssize(shape); ++axis) {
    const auto message =
        fmt::format("can't write the shape {} to {}: axis {} has size {{}}", show(own), show(shape), axis);
    BOOST_OUTCOME_TRY(builder.require(builder.equal(own[axis], 1), message, {own[axis]}));
    extra.push_back(axis);
  }
  return broadcast_to(builder, drop_axes(builder, tensor, extra).node, shape);
}

}  // namespace

Tensor Updates::declare(std::string_view name, NodeId input, DType dtype) {
  states_.push_back({name, input});
  return {input, dtype, Alias{Alias::Kind::itself, static_cast<std::int32_t>(states_.size() - 1), 0}};
}

Result<void> Updates::refresh(Value& value, std::string_view name) const {
  auto* tensor = std::get_if<Tensor>(&value);
  if (tensor == nullptr || !tensor->alias) return success();
  Alias& alias = *tensor->alias;
  const State& state = states_[alias.parameter];
  if (alias.kind != Alias::Kind::itself && alias.version != state.version) {
    return input_error(
        "{0} is {1} '{2}' from before line {3} updated it; use '{2}' for the new values, or copy the old "
        "ones first with cast({2}, {2}.dtype)",
        name.empty() ? "this value" : fmt::format("'{}'", name), relation(alias), state.name, state.line);
  }
  if (alias.kind == Alias::Kind::itself) tensor->node = state.node;
  alias.version = state.version;
  return success();
}

Result<void> Updates::refresh_all(Value& value) const {
  const auto* sequence = value.as<Sequence>();
  if (sequence == nullptr) return refresh(value);
  // A tuple never holds a parameter itself, so its items can only be checked, not changed.
  for (Value item : *sequence->items) {
    BOOST_OUTCOME_TRY(refresh_all(item));
  }
  return success();
}

Result<Tensor> Updates::writable(const Value& target) const {
  const auto* tensor = target.as<Tensor>();
  if (tensor == nullptr) return input_error("only a tensor parameter can be updated, not {}", describe(target));
  if (!tensor->alias) {
    return input_error("only a tensor parameter can be updated; build the new value with where or concat instead");
  }
  if (tensor->alias->kind != Alias::Kind::itself) {
    return input_error(
        "this is {0} '{1}', which NumPy would write through; update '{1}' by its own name, or write "
        "'a = a + v' for a new value",
        relation(*tensor->alias), states_[tensor->alias->parameter].name);
  }
  return *tensor;
}

void Updates::commit(const Builder& builder, const Tensor& target, NodeId node) {
  State& state = state_of(target);
  state = {state.name, node, state.version + 1, builder.site.where.line};
}

Result<void> Updates::write(Builder& builder, const Tensor& target, Region region, const Value& value) {
  const Shape& shape = builder.shape(target);
  BOOST_OUTCOME_TRY(NodeId node, written(builder, value, target.type, region.shape));
  if (!region.is_whole(shape)) {
    node = builder.add(Overwrite{state_of(target).node, std::move(region.axes), node}, target.type, shape);
  }
  commit(builder, target, node);
  return success();
}

Result<void> Updates::scatter(Builder& builder, const Tensor& target, const Tensor& ids, const Value& value,
                              const Value& mask) {
  BOOST_OUTCOME_TRY(check_ids(builder, ids));
  const Shape& whole = builder.shape(target);
  if (whole.empty()) return builder.fail("a tensor of rank 0 has no axis to index");
  Shape shape = builder.shape(ids);
  shape.insert(shape.end(), whole.begin() + 1, whole.end());
  const auto per_element = [&](const Tensor& per_id) {
    return expand(builder, insert_axes(builder, per_id, builder.rank(ids), builder.rank(target) - 1).node, shape);
  };
  BOOST_OUTCOME_TRY(const NodeId node, written(builder, value, target.type, shape));
  Scatter form{state_of(target).node, per_element(ids), node, std::nullopt};
  if (!mask.is<None>()) {
    BOOST_OUTCOME_TRY(const Tensor chosen, to_tensor(builder, mask));
    if (chosen.type != DType::boolean) return builder.fail("'where' must be bool, not {}", show(chosen.type));
    BOOST_OUTCOME_TRY(const NodeId per_id, broadcast_to(builder, chosen.node, builder.shape(ids)));
    form.mask = per_element({per_id, DType::boolean});
  }
  commit(builder, target, builder.add(form, target.type, whole));
  return success();
}

std::vector<Update> Updates::final_states() const {
  std::vector<Update> result;
  for (std::int32_t parameter = 0; parameter < std::ssize(states_); ++parameter) {
    if (states_[parameter].version > 0) result.push_back({parameter, states_[parameter].node});
  }
  return result;
}

}  // namespace fuseplan::language
