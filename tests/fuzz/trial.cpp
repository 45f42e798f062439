// Runs one case on the device and through the evaluator.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "codegen/call/match_shapes.hpp"
#include "codegen/graph/evaluate.hpp"
#include "codegen/graph/simplify.hpp"

#include "codegen/language/language.hpp"

#include "simulator/simulator.hpp"
#include "tests/fuzz/case.hpp"
#include "tests/placed_tensor.hpp"

namespace fuseplan::fuzz {
namespace {

using testing::PlacedTensor;

/// Each tensor has a stream of its own, so that shrinking changes none of the others.
std::mt19937_64 stream_for(const Case& trial, std::string_view name) {
  std::uint64_t seed = trial.seed;
  for (const char c : name) seed = seed * 131 + c;
  return std::mt19937_64(seed);
}

HostTensor draw(const TensorInput& input, std::mt19937_64& random) {
  static constexpr std::array<double, 8> specials{INFINITY, -INFINITY, NAN, -0.0, 1e30, -1e30, 1e-40, 65504};
  HostTensor tensor = HostTensor::allocate(input.dtype, input.shape).value();
  const auto choices = static_cast<std::uint64_t>(std::max<std::int64_t>(input.high - input.low + 1, 1));
  std::uint64_t step = random() % choices + 1;
  while (std::gcd(step, choices) != 1) ++step;
  for (std::size_t at = 0; at < tensor.size(); ++at) {
    const std::uint64_t word = random();
    const auto whole = input.low + static_cast<std::int64_t>((input.distinct ? (at + 1) * step : word) % choices);
    double value = static_cast<double>(whole) / (is_float(input.dtype) ? 4 : 1);
    if (input.special && (word >> 32) % 64 < specials.size()) value = specials.at((word >> 32) % 64);
    tensor.set(at, convert(Scalar::of(value), DType::f64, input.dtype));
  }
  return tensor;
}

std::string difference(const Checked& checked, const std::optional<HostTensor>& got, const HostTensor& wanted) {
  if (!got) return fmt::format("memory between the elements of {} was written", checked.name);
  const auto& narrow = info(wanted.dtype).narrow;
  for (std::size_t at = 0; at < wanted.size(); ++at) {
    const Scalar a = got->at(at);
    const Scalar b = wanted.at(at);
    if (a == b) continue;
    if (is_float(wanted.dtype)) {
      double slack = checked.error;
      if (narrow && slack > 0)
        slack += std::ldexp(std::abs(b.real()) + slack, -narrow->fraction_bits) + decode_float(*narrow, 1);
      if (a.real() == b.real() || (std::isnan(a.real()) && std::isnan(b.real())) ||
          std::abs(a.real() - b.real()) <= slack)
        continue;
    }
    return fmt::format("element {} of {} is {}, but should be {} within {}", at, checked.name, show(a, wanted.dtype),
                       show(b, wanted.dtype), checked.error);
  }
  return {};
}

Result<std::string> run(const Case& trial, const Graph& graph, const Bindings& bindings) {
  const auto device = testing::open_test_device(trial.target);
  simulator::set_options({.shuffle_seed = trial.seed});
  std::map<std::string, PlacedTensor> placed;
  const auto place = [&](const std::string& name, const HostTensor& values, bool written) -> const PlacedTensor& {
    std::mt19937_64 random = stream_for(trial, name + " layout");
    const bool odd = trial.odd_layouts && random() % 2 == 0;
    const testing::Layout layout = odd ? testing::random_layout(values.shape, !written, random) : testing::Layout{};
    return placed.emplace(name, PlacedTensor(device, values, layout)).first->second;
  };
  HostTensors inputs;
  Arguments arguments = trial.numbers;
  for (const TensorInput& input : trial.tensors) {
    std::mt19937_64 random = stream_for(trial, input.name);
    const bool written = input.distinct || std::ranges::count(trial.updates, input.name, &Checked::name) > 0;
    const PlacedTensor& tensor = place(input.name, draw(input, random), written);
    arguments[input.name] = tensor.view();
    inputs[input.name] = tensor.read().value();
  }
  BOOST_OUTCOME_TRY(const DeviceMemory far, device.allocate(trial.far ? (1LL << 31) + 1 : 0));
  if (trial.far) {
    for (const std::uint64_t offset : {0ULL, 1ULL << 31}) testing::set_byte(device, far.address + offset, 0);
    arguments["far"] = TensorView{far.address, DType::u8, {2}, {1LL << 31}};
    inputs["far"] = HostTensor::allocate(DType::u8, {2}).value();
  }
  BOOST_OUTCOME_TRY(HostTensors wanted, evaluate(graph, bindings, inputs));
  TensorViews results;
  for (const Checked& result : trial.results) {
    HostTensor poison = wanted.at(result.name);
    std::ranges::fill(poison.data, std::byte{0x7b});
    results[result.name] = place(result.name, poison, true).view();
  }
  Target target = trial.target;
  if (testing::on_real_gpu()) target = device.target();
  const Executable executable = testing::executable_of(graph, device, {.target = target, .general = trial.general});
  std::vector<Operand> outputs;
  for (const Output& result : graph.results) outputs.emplace_back(results.at(result.name));
  BOOST_OUTCOME_TRY(executable.launch(executable.fusion().in_order(arguments).value(), outputs));
  BOOST_OUTCOME_TRY(device.synchronize());

  wanted.merge(inputs);
  std::map<std::string, double> errors;
  for (const auto* list : {&trial.results, &trial.updates}) {
    for (const Checked& each : *list) errors[each.name] = each.error;
  }
  for (const auto& [name, tensor] : placed) {
    if (std::string fault = difference({name, errors[name]}, tensor.read(), wanted.at(name)); !fault.empty())
      return fault;
  }
  return std::string();
}

}  // namespace

std::string fault_of(const Case& trial) {
  const auto accepted = [&]() -> Result<std::pair<Graph, Bindings>> {
    BOOST_OUTCOME_TRY(const Module module, parse(trial.text()));
    BOOST_OUTCOME_TRY(const Graph graph, elaborate(module, "f"));
    BOOST_OUTCOME_TRY(Bindings bindings, match_shapes(graph, trial.arguments()));
    return std::pair(simplify(graph), std::move(bindings));
  }();
  if (!accepted) return "refused: " + accepted.error().message;
  const Result<std::string> outcome = run(trial, accepted.value().first, accepted.value().second);
  return outcome ? outcome.value() : outcome.error().message;
}

}  // namespace fuseplan::fuzz
