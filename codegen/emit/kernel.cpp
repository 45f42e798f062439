#include "codegen/emit/kernel.hpp"

#include <fmt/format.h>

#include "codegen/emit/device_library.hpp"
#include "codegen/emit/sweeper.hpp"

namespace fuseplan {
namespace {

LaunchScope launch_scope(const Graph& graph, std::span<const Buffer> buffers) {
  LaunchScope scope;
  for (const Parameter& parameter : graph.parameters) {
    if (!parameter.shape) scope.values.insert(parameter.name);
  }
  for (const Solution& solution : graph.solutions) scope.values.insert(solution.symbol);
  for (const Buffer& buffer : buffers) {
    scope.readable.insert(buffer.name);
    if (buffer.role != Role::parameter || buffer.updated) scope.writable.insert(buffer.name);
    for (std::size_t axis = 0; axis < buffer.shape.size() && buffer.role != Role::workspace; ++axis) {
      scope.values.insert(stride_symbol(buffer.name, axis));
    }
  }
  scope.writable.emplace(status_tensor);
  return scope;
}

/// The body of one piece, which has the blocks from `kernel.blocks` on.
Statements emit_piece(const KernelContext& context, const ScheduledPiece& part, Kernel& kernel) {
  Writer& writer = context.writer;
  const auto& [piece, schedule] = part;
  writer.open();
  writer.define(thread_coordinate, "thread", [] { return Expr{"threadIdx.x"}; });
  writer.define(block_coordinate, "block", [&writer, first = kernel.blocks] {
    return Expr{first == 0 ? "blockIdx.x" : "blockIdx.x - " + writer.index(first).text};
  });
  (schedule.layout == Layout::tiles ? write_tiles : write_rows)(context, *piece, schedule);

  PieceSummary summary{describe(schedule), {}, schedule.blocks};
  for (const Store& store : piece->stores) {
    const std::string& name = context.buffers[store.buffer].name;
    if (std::ranges::count(summary.writes, name) == 0) summary.writes.push_back(name);
  }
  kernel.pieces.push_back(std::move(summary));
  kernel.blocks = kernel.blocks + schedule.blocks;
  kernel.shared_bytes = maximum(kernel.shared_bytes, writer.take_shared_bytes());
  for (const std::string& reason : piece->reasons) {
    if (std::ranges::count(kernel.reasons, reason) == 0) kernel.reasons.push_back(reason);
  }
  return writer.close();
}

std::string declaration(const Kernel& kernel) {
  std::string text;
  for (const PieceSummary& piece : kernel.pieces) {
    text += fmt::format("// Writes {}. Schedule: {}.\n", fmt::join(piece.writes, ", "), piece.schedule);
  }
  text +=
      fmt::format("extern \"C\" __global__ void __launch_bounds__({}){} {}(\n", kernel.threads,
                  kernel.cluster > 1 ? fmt::format(" __cluster_dims__({}, 1, 1)", kernel.cluster) : "", kernel.name);
  const auto& arguments = kernel.signature.arguments;
  for (const KernelArgument& argument : arguments) {
    const std::string type = argument.id.type();
    const std::string meaning = show(argument.id);
    const bool points = type.ends_with('*');
    text += fmt::format("    {}{} {}{}", type, points ? " __restrict__" : "", argument.name,
                        &argument == &arguments.back() ? "" : ",");
    text += points || meaning == argument.name ? "\n" : fmt::format("  // {}\n", meaning);
  }
  return text + ") {\n";
}

}  // namespace

std::string emit_kernels(const Graph& graph, const Partition& partition, std::span<const Launch> launches,
                         Oracle& oracle, Plan& plan) {
  const LaunchScope scope = launch_scope(graph, partition.buffers);
  std::string text;
  for (const Launch& launch : launches) {
    Writer writer(scope, partition.index_type, oracle);
    KernelContext context{graph, partition.buffers, std::vector<bool>(partition.buffers.size()), writer};
    for (const auto& [piece, schedule] : launch) {
      for (const Store& store : piece->stores) context.written[store.buffer] = true;
    }
    Kernel kernel;
    const std::string number = launches.size() > 1 ? fmt::format("_{}", plan.kernels.size() + 1) : "";
    kernel.name = identifier(
        fmt::format("{}{}_{}", identifier(graph.name).substr(0, 40), number, show(launch[0].schedule.layout)));
    kernel.threads = launch[0].schedule.threads;
    kernel.cluster = launch[0].schedule.cluster;
    Statements body;
    for (const ScheduledPiece& part : launch) {
      Statements statements = emit_piece(context, part, kernel);
      if (launch.size() == 1) {
        body = std::move(statements);
        break;
      }
      const std::string test =
          &part == &launch.back() ? "" : fmt::format("if (blockIdx.x < {})", writer.index(kernel.blocks).text);
      body.push_back(block(body.empty() ? test : test.empty() ? "else" : "else " + test, std::move(statements)));
    }
    if (kernel.reasons.empty() && !plan.kernels.empty()) {
      kernel.reasons.emplace_back("it needs blocks of another shape, or more arguments than one kernel should take");
    }
    kernel.signature = writer.signature();
    text += (text.empty() ? "" : "\n") + declaration(kernel);
    print(body, 1, text);
    text += "}\n";
    plan.kernels.push_back(std::move(kernel));
  }
  return text;
}

std::string emit_source(const Graph& graph, const Plan& plan, std::string_view kernels) {
  std::string text = fmt::format("// {}, for sm_{}. Generated by fuseplan.\n", graph.name, plan.target.architecture);
  text +=
      plan.guards.empty() ? "// This variant is right for every launch.\n" : "// This variant is for launches where:\n";
  for (const NumberExpr& guard : plan.guards) text += fmt::format("//   {}\n", show(guard));
  return fmt::format("{}\n{}{}", text, device_definitions(kernels, plan.target.architecture), kernels);
}

}  // namespace fuseplan
