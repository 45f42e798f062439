#include "cli/subject.hpp"

#include <algorithm>
#include <charconv>

#include "codegen/call/match_shapes.hpp"
#include "runtime/device_state.hpp"

namespace fuseplan {
namespace {

std::string_view trimmed(std::string_view text) {
  const std::size_t first = text.find_first_not_of(' ');
  return first == std::string_view::npos ? "" : text.substr(first, text.find_last_not_of(' ') - first + 1);
}

std::vector<std::string_view> split_commas(std::string_view text) {
  std::vector<std::string_view> parts;
  for (std::size_t at = 0; at <= text.size();) {
    const std::size_t comma = std::min(text.find(',', at), text.size());
    if (const auto part = trimmed(text.substr(at, comma - at)); !part.empty()) parts.push_back(part);
    at = comma + 1;
  }
  return parts;
}

std::optional<std::int64_t> parse_integer(std::string_view text) {
  const auto number = parse_number(text);
  if (number && std::holds_alternative<bool>(*number)) return std::get<bool>(*number) ? 1 : 0;
  return number && std::holds_alternative<std::int64_t>(*number) ? std::optional(std::get<std::int64_t>(*number))
                                                                 : std::nullopt;
}

Result<TensorViews> parse_likes(const Options& options) {
  TensorViews likes;
  for (const std::string& text : options.like) {
    const Error malformed = usage_error("--like takes NAME=TYPE[SIZE,...], such as 'x=bf16[8,64]', but got '{}'", text);
    const auto parts = split_assignment(text);
    const std::size_t open = parts ? parts->second.find('[') : std::string::npos;
    if (!parts || open == std::string::npos || !parts->second.ends_with(']')) return malformed;
    const std::string_view form = parts->second;
    const auto dtype = dtype_named(trimmed(form.substr(0, open)));
    if (!dtype) return usage_error("--like names the unknown element type '{}'", form.substr(0, open));
    TensorView& like = likes[parts->first] = {0, *dtype};
    for (const std::string_view size : split_commas(form.substr(open + 1, form.size() - open - 2))) {
      const auto extent = parse_integer(size);
      if (!extent || *extent < 0) return malformed;
      like.shape.push_back(*extent);
    }
  }
  return likes;
}

/// Adds the symbols that the shapes of `known` tensors give.
void solve_dims(const Graph& graph, const Arguments& known, Dims& dims) {
  Bindings bindings;
  for (const Parameter& parameter : graph.parameters) {
    if (parameter.default_value) bindings[parameter.name] = *parameter.default_value;
    const auto given = known.find(parameter.name);
    const auto* whole = given != known.end() ? std::get_if<std::int64_t>(&given->second) : nullptr;
    if (whole != nullptr && !parameter.shape) dims.emplace(parameter.name, *whole);
  }
  for (const auto& [name, value] : dims) bindings[name] = {value};
  for (const Solution& solution : graph.solutions) {
    for (const Parameter& parameter : graph.parameters) {
      const auto given = known.find(parameter.name);
      const auto* tensor = given != known.end() ? std::get_if<TensorView>(&given->second) : nullptr;
      const Parameter& source = graph.parameters[solution.parameter];
      if (tensor == nullptr || !parameter.shape || !source.shape || tensor->shape.size() != parameter.shape->size())
        continue;
      const auto axis = std::ranges::find(*parameter.shape, (*source.shape)[solution.axis]);
      if (axis == parameter.shape->end()) continue;
      const DimExpr size = tensor->shape[axis - parameter.shape->begin()];
      if (const auto value = evaluate(floor_divide(size - solution.rest, solution.scale), bindings)) {
        bindings[solution.symbol] = {dims.emplace(solution.symbol, value.value()).first->second};
      }
    }
  }
}

}  // namespace

std::optional<std::pair<std::string, std::string>> split_assignment(std::string_view text) {
  const std::size_t equals = text.find('=');
  if (equals == std::string_view::npos || trimmed(text.substr(0, equals)).empty()) return std::nullopt;
  return std::pair(std::string(trimmed(text.substr(0, equals))), std::string(trimmed(text.substr(equals + 1))));
}

std::optional<Argument> parse_number(std::string_view text) {
  if (text == "True" || text == "False") return text == "True";
  std::string digits(text.starts_with('+') ? text.substr(1) : text);
  std::erase(digits, '_');
  const bool hexadecimal = digits.starts_with("0x");
  const char* const end = digits.data() + digits.size();
  std::int64_t whole = 0;
  const auto integer = std::from_chars(digits.data() + (hexadecimal ? 2 : 0), end, whole, hexadecimal ? 16 : 10);
  if (integer.ptr == end && integer.ec == std::errc()) return whole;
  double real = 0;
  const auto floating = std::from_chars(digits.data(), end, real);
  return floating.ptr == end && floating.ec == std::errc() ? std::optional<Argument>(real) : std::nullopt;
}

Result<Dims> parse_dims(const Options& options) {
  Dims dims;
  for (const std::string& list : options.dims) {
    for (const std::string_view item : split_commas(list)) {
      const auto parts = split_assignment(item);
      const auto value = parts ? parse_integer(parts->second) : std::nullopt;
      if (!parts || !value)
        return usage_error("--dims takes NAME=INTEGER pairs, such as M=8,H=4096, but got '{}'", item);
      if (dims.emplace(parts->first, *value).first->second != *value)
        return usage_error("--dims gives {} two values", parts->first);
    }
  }
  return dims;
}

Result<const Instance*> choose_instance(const Fusion& fusion, const Options& options, const HostTensors& known) {
  BOOST_OUTCOME_TRY(const TensorViews likes, parse_likes(options));
  TensorForms forms;
  for (const auto& [name, tensor] : known) forms[name] = {tensor.dtype, static_cast<int>(tensor.shape.size())};
  for (const auto& [name, like] : likes)
    forms.emplace(name, TensorForm{like.dtype, static_cast<int>(like.shape.size())});
  return fusion.state().instance_for(forms);
}

Result<Arguments> example_launch(const Graph& graph, const Options& options, const Arguments& known) {
  BOOST_OUTCOME_TRY(const TensorViews likes, parse_likes(options));
  BOOST_OUTCOME_TRY(Dims dims, parse_dims(options));
  Arguments given = known;
  given.insert(likes.begin(), likes.end());
  const Dims typed = dims;
  solve_dims(graph, given, dims);
  BOOST_OUTCOME_TRY(Arguments arguments, example_arguments(graph, dims));
  for (auto& [name, argument] : given) arguments[name] = std::move(argument);
  const Result<Bindings> bound = match_shapes(graph, arguments);
  if (!bound) return arguments;
  for (const auto& [name, value] : typed) {
    const auto parameter = std::ranges::find(graph.parameters, name, &Parameter::name);
    const DType dtype = parameter != graph.parameters.end() ? parameter->dtype : DType::i64;
    const Scalar actual = bound.value().at(name);
    if (actual == convert({value}, DType::i64, dtype)) continue;
    return input_error("--dims gives {}={}, but the other arguments make it {}", name, value, show(actual, dtype));
  }
  return arguments;
}

CompileOptions compile_options(const Options& options) {
  return {.general = options.general, .cache = options.no_cache ? Cache::none() : Cache::shared()};
}

Result<Target> choose_target(const Options& options) {
  if (!options.arch.empty()) return target_named(options.arch);
  if (const auto driver = load_cuda_driver()) return read_target(*driver.value(), 0);
  return target_named("sm_90");
}

}  // namespace fuseplan
