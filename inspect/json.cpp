#include "inspect/json.hpp"

#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>

namespace fuseplan {
namespace {

namespace json = boost::json;

json::array strings(const std::vector<std::string>& items) {
  json::array list;
  for (const std::string& item : items) list.emplace_back(item);
  return list;
}

Result<json::object> kernel_json(const Kernel& kernel, const Bindings& bindings) {
  BOOST_OUTCOME_TRY(const LaunchShape shape, launch_shape(kernel, bindings));
  json::array params;
  for (const auto& [id, name, offset] : kernel.signature.arguments) {
    params.push_back(
        {{"name", name}, {"kind", id.kind()}, {"type", id.type()}, {"offset", offset}, {"value", show(id)}});
  }
  json::array pieces;
  for (const PieceSummary& piece : kernel.pieces) {
    pieces.push_back({{"schedule", piece.schedule}, {"writes", strings(piece.writes)}, {"blocks", show(piece.blocks)}});
  }
  return json::object{{"name", kernel.name},
                      {"grid", {shape.grid[0], shape.grid[1], shape.grid[2]}},
                      {"block", {shape.block[0], shape.block[1], shape.block[2]}},
                      {"cluster", {kernel.cluster, 1, 1}},
                      {"shared_bytes", shape.shared_bytes},
                      {"params", std::move(params)},
                      {"param_bytes", kernel.signature.bytes},
                      {"pieces", std::move(pieces)},
                      {"reasons", strings(kernel.reasons)}};
}

json::object head(const Graph& graph, const Target& target) {
  return {{"fusion", graph.name}, {"arch", fmt::format("sm_{}", target.architecture)}};
}

std::int64_t whole(double count) { return std::llround(count); }

}  // namespace

Result<std::string> plan_json(const Graph& graph, const Plan& plan, const Bindings& bindings) {
  json::object root = head(graph, plan.target);
  json::object& dims = root["dims"].emplace_object();
  for (const Solution& solution : graph.solutions) dims[solution.symbol] = bindings.at(solution.symbol).bits;
  json::array& guards = root["guards"].emplace_array();
  for (const NumberExpr& guard : plan.guards) guards.emplace_back(show(guard));
  json::array& kernels = root["kernels"].emplace_array();
  for (const Kernel& kernel : plan.kernels) {
    BOOST_OUTCOME_TRY(json::object entry, kernel_json(kernel, bindings));
    kernels.push_back(std::move(entry));
  }
  BOOST_OUTCOME_TRY(root["workspace_bytes"], evaluate(plan.workspace_bytes, bindings));
  return json::serialize(root) + "\n";
}

std::string profile_json(const Graph& graph, const Profile& profile) {
  json::object root = head(graph, profile.target);
  root["bytes"] = whole(profile.bytes);
  root["fewest_bytes"] = whole(profile.fewest_bytes);
  root["unfused_bytes"] = whole(profile.unfused_bytes);
  root["instructions"] = whole(profile.instructions);
  json::array& kernels = root["kernels"].emplace_array();
  for (const KernelProfile& kernel : profile.kernels) {
    kernels.push_back({{"name", kernel.name},
                       {"blocks", kernel.blocks},
                       {"sampled_blocks", kernel.sampled_blocks},
                       {"bytes_read", whole(kernel.bytes_read)},
                       {"bytes_written", whole(kernel.bytes_written)},
                       {"wide_loads", kernel.wide_loads},
                       {"wide_stores", kernel.wide_stores},
                       {"instructions", whole(kernel.instructions)},
                       {"bank_conflicts", whole(kernel.bank_conflicts)},
                       {"registers", kernel.resources.registers},
                       {"spill_bytes", kernel.resources.spill_store_bytes},
                       {"stack_bytes", kernel.resources.stack_bytes},
                       {"static_shared_bytes", kernel.resources.static_shared_bytes},
                       {"occupancy", kernel.occupancy.share()}});
  }
  if (!profile.gpu.empty())
    root["time"] = {{"gpu", profile.gpu}, {"seconds", profile.seconds}, {"copy_seconds", profile.copy_seconds}};
  return json::serialize(root) + "\n";
}

}  // namespace fuseplan
