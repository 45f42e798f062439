#include "codegen/graph/match_shapes.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "codegen/language/spelling.hpp"

namespace fuseplan {
namespace {

std::string describe(const Parameter& parameter) {
  if (parameter.shape) return fmt::format("a tensor {}{}", show(parameter.dtype), show(*parameter.shape));
  return is_float(parameter.dtype) ? "a float" : parameter.dtype == DType::boolean ? "a bool" : "an int";
}

std::string describe(const Argument& argument) {
  return match(
      argument,
      [](const TensorView& tensor) {
        return fmt::format("a tensor {}[{}]", show(tensor.dtype), fmt::join(tensor.shape, ", "));
      },
      [](std::int64_t value) { return fmt::format("the int {}", value); },
      [](double value) { return "the float " + show(Scalar::of(value), DType::f64); },
      [](bool value) { return std::string(value ? "True" : "False"); });
}

Result<void> check_names(const Graph& graph, const Arguments& arguments) {
  const auto is_given = [&](const Parameter& parameter) { return arguments.contains(parameter.name); };
  if (std::ranges::count_if(graph.parameters, is_given) == std::ssize(arguments)) return success();
  std::vector<std::string_view> names;
  for (const Parameter& parameter : graph.parameters) names.emplace_back(parameter.name);
  const auto unknown = std::ranges::find_if(
      arguments, [&](const auto& argument) { return std::ranges::find(names, argument.first) == names.end(); });
  return input_error("'{}' has no parameter '{}', only {}{}", graph.name, unknown->first, listing(names),
                     suggestion(unknown->first, names));
}

/// Nothing where the argument is not a number of the parameter's kind.
std::optional<Scalar> number_for(const Parameter& parameter, const Argument& argument) {
  using Maybe = std::optional<Scalar>;
  const DType dtype = parameter.dtype;
  return match(
      argument, [](const TensorView&) { return Maybe(); },
      [&](std::int64_t value) { return dtype != DType::boolean ? convert({value}, DType::i64, dtype) : Maybe(); },
      [&](double value) { return is_float(dtype) ? Scalar::of(value) : Maybe(); },
      [&](bool value) { return dtype == DType::boolean ? Scalar{value ? 1 : 0} : Maybe(); });
}

Result<void> take_argument(const Parameter& parameter, const Arguments& arguments, Bindings& bindings) {
  const auto found = arguments.find(parameter.name);
  if (found == arguments.end()) {
    if (!parameter.default_value)
      return input_error("no value is given for '{}', {}", parameter.name, describe(parameter));
    bindings.emplace(parameter.name, *parameter.default_value);
    return success();
  }
  const Argument& argument = found->second;
  const auto* tensor = std::get_if<TensorView>(&argument);
  const auto number = number_for(parameter, argument);
  if (parameter.shape ? tensor == nullptr || tensor->dtype != parameter.dtype : !number) {
    return input_error("'{}' must be {}, but is {}", parameter.name, describe(parameter), describe(argument));
  }
  if (!parameter.shape) {
    bindings.emplace(parameter.name, number.value());
    return success();
  }
  if (tensor->shape.size() != parameter.shape->size()) {
    return input_error("'{}' must have rank {}, as {}, but has rank {}: it is {}", parameter.name,
                       parameter.shape->size(), describe(parameter), tensor->shape.size(), describe(argument));
  }
  if (std::ranges::any_of(tensor->shape, [](std::int64_t size) { return size < 0; })) {
    return input_error("'{}' has a negative size: it is {}", parameter.name, describe(argument));
  }
  return success();
}

const Extents& extents_of(const Parameter& parameter, const Arguments& arguments) {
  return std::get<TensorView>(arguments.find(parameter.name)->second).shape;
}

/// Where the bound symbols of `size` have their values from: `; H is 64 from axis 1 of 'x'`.
std::string origins(const Graph& graph, const DimExpr& size, const Bindings& bindings) {
  std::string text;
  for (const Symbol& symbol : symbols_of(size)) {
    const auto bound = bindings.find(symbol.name);
    if (bound == bindings.end()) continue;
    text += fmt::format("{} {} is {}", text.empty() ? ";" : ", and", symbol.name, bound->second.bits);
    const auto solution = std::ranges::find(graph.solutions, symbol.name, &Solution::symbol);
    if (solution == graph.solutions.end()) continue;
    text += fmt::format(" from axis {} of '{}'", solution->axis, graph.parameters[solution->parameter].name);
  }
  return text;
}

Result<void> solve(const Graph& graph, const Solution& solution, const Arguments& arguments, Bindings& bindings) {
  const Parameter& parameter = graph.parameters[solution.parameter];
  const std::int64_t size = extents_of(parameter, arguments)[solution.axis];
  BOOST_OUTCOME_TRY(const std::int64_t scale, evaluate(solution.scale, bindings));
  BOOST_OUTCOME_TRY(const std::int64_t rest, evaluate(solution.rest, bindings));
  const DimExpr scaled = DimExpr(size) - rest;
  const auto value = floor_divide(scaled, scale).as_constant();
  if (value && *value >= 0 && modulo(scaled, scale) == 0) {
    bindings.emplace(solution.symbol, Scalar{*value});
    return success();
  }
  const DimExpr& declared = parameter.shape.value()[solution.axis];
  return input_error("axis {} of '{}' has size {}, which is {} for {} {}{}", solution.axis, parameter.name, size,
                     show(declared), scale == 0 && size == rest ? "more than one" : "no whole, non-negative",
                     solution.symbol, origins(graph, declared, bindings));
}

Result<void> check_axes(const Graph& graph, const Parameter& parameter, const Extents& extents,
                        const Bindings& bindings) {
  for (std::size_t axis = 0; axis < extents.size(); ++axis) {
    const DimExpr& declared = parameter.shape.value()[axis];
    BOOST_OUTCOME_TRY(const std::int64_t wanted, evaluate(declared, bindings));
    if (extents[axis] == wanted) continue;
    const std::string formula = declared.as_constant() ? "" : show(declared) + " = ";
    return input_error("axis {} of '{}' has size {}, but must be {}{}{}", axis, parameter.name, extents[axis], formula,
                       wanted, origins(graph, declared, bindings));
  }
  return success();
}

Result<void> check(const Requirement& requirement, const Bindings& bindings) {
  BOOST_OUTCOME_TRY(const Scalar holds, evaluate(requirement.condition, bindings));
  if (holds.bits != 0) return success();
  std::string message = requirement.message;
  for (const NumberExpr& number : requirement.values) {
    BOOST_OUTCOME_TRY(const Scalar value, evaluate(number, bindings));
    message.replace(message.find("{}"), 2, show(value, number.dtype()));
  }
  return input_error("{}", message);
}

Result<void> at(Location where, Result<void> result) {
  if (result) return result;
  return std::move(result.error()).at(where);
}

}  // namespace

Result<void> check_requirements(const Graph& graph, const Bindings& bindings) {
  for (const Requirement& requirement : graph.requirements) {
    BOOST_OUTCOME_TRY(at(requirement.where, check(requirement, bindings)));
  }
  return success();
}

Result<Bindings> match_shapes(const Graph& graph, const Arguments& arguments) {
  BOOST_OUTCOME_TRY(check_names(graph, arguments));
  Bindings bindings;
  for (const Parameter& parameter : graph.parameters) {
    BOOST_OUTCOME_TRY(at(parameter.where, take_argument(parameter, arguments, bindings)));
  }
  for (const Solution& solution : graph.solutions) {
    BOOST_OUTCOME_TRY(at(graph.parameters[solution.parameter].where, solve(graph, solution, arguments, bindings)));
  }
  for (const Parameter& parameter : graph.parameters) {
    if (!parameter.shape) continue;
    BOOST_OUTCOME_TRY(at(parameter.where, check_axes(graph, parameter, extents_of(parameter, arguments), bindings)));
  }
  BOOST_OUTCOME_TRY(check_requirements(graph, bindings));
  return bindings;
}

}  // namespace fuseplan
