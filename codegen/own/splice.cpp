#include "codegen/own/splice.hpp"
#include <algorithm>
#include <set>

namespace fuseplan {
namespace {

std::string form_of(DType dtype, const std::optional<Shape>& shape) {
  return fmt::format("{}{}", show(dtype), shape ? show(*shape) : "");
}

Result<void> check_joint(const Graph& first, const Graph& epilogue) {
  if (first.results.size() != 1) {
    return input_error("an epilogue follows one result, but '{}' has {}", first.name, first.results.size());
  }
  const Node& result = first[first.results[0].value];
  const Parameter& taken = epilogue.parameters[0];
  if (form_of(result.dtype, result.shape) == form_of(taken.dtype, taken.shape)) return success();
  return input_error("the first parameter of '{}' must be {}, as the result of '{}' is, but is {}", epilogue.name,
                     form_of(result.dtype, result.shape), first.name, form_of(taken.dtype, taken.shape));
}

/// The place in `joined` of each parameter of the epilogue but the first.
Result<std::vector<std::int32_t>> add_parameters(const Graph& epilogue, Graph& joined) {
  std::vector<std::int32_t> places{-1};
  for (const Parameter& parameter : std::span(epilogue.parameters).subspan(1)) {
    const auto same = std::ranges::find(joined.parameters, parameter.name, &Parameter::name);
    places.push_back(static_cast<std::int32_t>(same - joined.parameters.begin()));
    if (same == joined.parameters.end()) {
      joined.parameters.push_back(parameter);
    } else if (form_of(same->dtype, same->shape) != form_of(parameter.dtype, parameter.shape)) {
      return input_error("'{}' is {} for the kernel, but {} for its epilogue; rename one", parameter.name,
                         form_of(same->dtype, same->shape), form_of(parameter.dtype, parameter.shape));
    } else if (parameter.default_value && same->default_value != parameter.default_value) {
      return input_error("'{}' has another default for the epilogue than for the kernel; rename one", parameter.name);
    }
  }
  return places;
}

Result<void> check_names(const Graph& joined) {
  std::set<std::string_view> names;
  std::optional<std::string_view> repeated;
  const auto add = [&](std::string_view name) {
    if (!names.insert(name).second) repeated = name;
  };
  for (const Parameter& parameter : joined.parameters) add(parameter.name);
  for (const Solution& solution : joined.solutions) add(solution.symbol);
  for (const Output& result : joined.results) add(result.name);
  if (repeated)
    return input_error("'{}' means one thing to the kernel and another to its epilogue; rename one", *repeated);
  return success();
}

}  // namespace

Result<Graph> splice(const Graph& first, const Graph& epilogue) {
  BOOST_OUTCOME_TRY(check_joint(first, epilogue));
  Graph joined = first;
  joined.name += "_" + epilogue.name;
  joined.results.clear();
  BOOST_OUTCOME_TRY(const std::vector<std::int32_t> places, add_parameters(epilogue, joined));
  // The lines of another description would point at the wrong text.
  const bool one_text = first.text && epilogue.text && *first.text == *epilogue.text;
  const auto forget_place = [&](auto& item) {
    if (!one_text) item.where = {};
  };
  std::ranges::for_each(std::span(joined.parameters).subspan(first.parameters.size()), forget_place);
  for (Solution solution : epilogue.solutions) {
    if (solution.parameter == 0 || std::ranges::count(first.solutions, solution.symbol, &Solution::symbol) > 0)
      continue;
    solution.parameter = places[solution.parameter];
    joined.solutions.push_back(std::move(solution));
  }
  for (const Requirement& requirement : epilogue.requirements)
    forget_place(joined.requirements.emplace_back(requirement));

  std::vector<NodeId> ids;
  for (Node node : epilogue.nodes) {
    auto* input = std::get_if<Input>(&node.form);
    if (input != nullptr && input->parameter == 0) {
      ids.push_back(first.results[0].value);
      continue;
    }
    if (input != nullptr) input->parameter = places[input->parameter];
    for_each_operand(node.form, [&](NodeId& operand) { operand = ids[operand]; });
    forget_place(node);
    ids.push_back(joined.add(std::move(node)));
  }
  for (const auto& [name, value] : epilogue.results) joined.results.push_back({name, ids[value]});
  for (const auto& [parameter, value] : epilogue.updates) {
    if (places[parameter] < std::ssize(first.parameters)) {
      return input_error("the epilogue updates '{}' while the kernel may still use it",
                         epilogue.parameters[parameter].name);
    }
    joined.updates.push_back({places[parameter], ids[value]});
  }
  for (const Update& update : first.updates) {
    if (std::ranges::count(places, update.parameter) == 0) continue;
    return input_error("the epilogue reads '{}' while the kernel may still write it",
                       first.parameters[update.parameter].name);
  }
  BOOST_OUTCOME_TRY(check_names(joined));
  return joined;
}

}  // namespace fuseplan
