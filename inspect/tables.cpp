#include "inspect/tables.hpp"

#include <fmt/format.h>

namespace fuseplan {
namespace {

using Row = std::vector<std::string>;

/// Lines of aligned cells.
std::string table(const std::vector<Row>& rows, int indent) {
  std::vector<std::size_t> widths;
  for (const Row& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t at = 0; at < row.size(); ++at) widths[at] = std::max(widths[at], row[at].size());
  }
  std::string text;
  for (const Row& row : rows) {
    text.append(indent, ' ');
    for (std::size_t at = 0; at + 1 < row.size(); ++at) text += fmt::format("{:{}}  ", row[at], widths[at]);
    text += row.back() + "\n";
  }
  return text;
}

std::string show_bytes(double bytes) {
  static constexpr std::array units{"B", "kB", "MB", "GB", "TB"};
  std::size_t unit = 0;
  for (; bytes >= 1000 && unit + 1 < units.size(); ++unit) bytes /= 1000;
  return fmt::format("{:.{}f} {}", bytes, unit == 0 ? 0 : 1, units.at(unit));
}

double ratio(double a, double b) { return b > 0 ? a / b : 0; }

Result<std::string> kernel_text(const Kernel& kernel, const Bindings& bindings) {
  BOOST_OUTCOME_TRY(const std::int64_t blocks, evaluate(kernel.blocks, bindings));
  BOOST_OUTCOME_TRY(const std::int64_t shared_bytes, evaluate(kernel.shared_bytes, bindings));
  std::vector<Row> facts{{"launch", fmt::format("{} blocks of {} threads, {} of dynamic shared memory", blocks,
                                                kernel.threads, show_bytes(static_cast<double>(shared_bytes)))}};
  for (const PieceSummary& piece : kernel.pieces) {
    facts.push_back({"writes", fmt::to_string(fmt::join(piece.writes, ", "))});
    facts.push_back({"schedule", piece.schedule});
  }
  for (const std::string& reason : kernel.reasons) facts.push_back({"split", reason});
  std::vector<Row> arguments{{"offset", "type", "name", "kind", "value"}};
  for (const auto& [id, name, offset] : kernel.signature.arguments) {
    arguments.push_back({fmt::to_string(offset), id.type(), name, std::string(id.kind()), show(id)});
  }
  return fmt::format("\n{}\n{}{}", kernel.name, table(facts, 2), table(arguments, 4));
}

}  // namespace

Result<std::string> plan_text(const Graph& graph, const Plan& plan, const Bindings& bindings) {
  BOOST_OUTCOME_TRY(const std::int64_t workspace, evaluate(plan.workspace_bytes, bindings));
  std::string text =
      fmt::format("{} on sm_{}: {} kernel{}, {} of workspace\n", graph.name, plan.target.architecture,
                  plan.kernels.size(), plan.kernels.size() == 1 ? "" : "s", show_bytes(static_cast<double>(workspace)));
  std::vector<std::string> dims;
  for (const Solution& solution : graph.solutions)
    dims.push_back(fmt::format("{}={}", solution.symbol, bindings.at(solution.symbol).bits));
  std::vector<Row> facts;
  if (!dims.empty()) facts.push_back({"sizes", fmt::to_string(fmt::join(dims, ", "))});
  for (const NumberExpr& guard : plan.guards)
    facts.push_back({&guard == plan.guards.data() ? "guards" : "", show(guard)});
  text += table(facts, 2);
  for (const Kernel& kernel : plan.kernels) {
    BOOST_OUTCOME_TRY(const std::string part, kernel_text(kernel, bindings));
    text += part;
  }
  return text;
}

std::string tensors_text(const HostTensors& tensors) {
  constexpr std::size_t shown = 4;
  std::vector<Row> rows;
  for (const auto& [name, tensor] : tensors) {
    std::vector<std::string> first;
    for (std::size_t at = 0; at < std::min(tensor.size(), shown); ++at)
      first.push_back(show(tensor.at(at), tensor.dtype));
    if (tensor.size() > shown) first.emplace_back("...");
    rows.push_back({name, fmt::format("{}[{}]", show(tensor.dtype), fmt::join(tensor.shape, ", ")),
                    fmt::format("[{}]", fmt::join(first, ", "))});
  }
  return table(rows, 0);
}

std::string profile_text(const Graph& graph, const Profile& profile) {
  std::string text = fmt::format("{} on sm_{}, counted by the simulator\n", graph.name, profile.target.architecture);
  text += table({{"bytes moved", fmt::format("{}, {:.3f} times the fewest possible", show_bytes(profile.bytes),
                                             ratio(profile.bytes, profile.fewest_bytes))},
                 {"instructions", fmt::format("{:.2f} for each byte", ratio(profile.instructions, profile.bytes))}},
                2);
  for (const KernelProfile& kernel : profile.kernels) {
    const auto moved = [](double bytes, double wide) {
      return fmt::format("{}, {:.0f}% in 16-byte accesses", show_bytes(bytes), 100 * wide);
    };
    text += fmt::format("\n{}\n", kernel.name);
    text += table({{"blocks", fmt::format("{}, of which {} were run", kernel.blocks, kernel.sampled_blocks)},
                   {"read", moved(kernel.bytes_read, kernel.wide_loads)},
                   {"written", moved(kernel.bytes_written, kernel.wide_stores)},
                   {"instructions", fmt::format("{:.0f}", kernel.instructions)},
                   {"bank conflicts", fmt::format("{:.0f}", kernel.bank_conflicts)},
                   {"registers", fmt::format("{}, with {} bytes spilled", kernel.resources.registers,
                                             kernel.resources.spill_store_bytes)}},
                  2);
  }
  if (profile.gpu.empty()) return text;
  return text +
         fmt::format("\nMeasured on {}: {:.2f} us, {:.0f} GB/s; a device copy of as many bytes takes {:.2f} us\n",
                     profile.gpu, 1e6 * profile.seconds, 1e-9 * ratio(profile.fewest_bytes, profile.seconds),
                     1e6 * profile.copy_seconds);
}

}  // namespace fuseplan
