#include "codegen/emit/staging.hpp"

#include <fmt/format.h>

namespace fuseplan {

Stager::Stager(const KernelContext& kernel, const Piece& piece, const Schedule& schedule, ValueWriter& values,
               RowShare share)
    : kernel_(kernel),
      piece_(piece),
      schedule_(schedule),
      writer_(kernel.writer),
      values_(values),
      share_(std::move(share)) {}

std::string Stager::added(const Index& index) {
  return index == 0 ? "" : " + " + writer_.index(index).within(Binding::sum);
}

Stager::Run Stager::run_of(const Index& address, std::optional<ValueId> mask) {
  const Frame& frame = piece_.frame;
  const Index start = row_start(address, piece_, schedule_, writer_.oracle).value_or(0);
  const auto text = [&](const Index& index) { return writer_.index(index).within(Binding::sum); };
  const auto named = [&](const std::string& count) {
    return writer_.declare(writer_.index_type(), "count", writer_.local(count)).text;
  };
  if (schedule_.staged_by_block) {
    const std::string rows =
        writer_.lesser(fmt::to_string(schedule_.rows_per_block()), text(frame.rows - share_.first_group));
    return {text(start + (share_.first_group - coordinate(row_coordinate, frame.rows)) * frame.length),
            named(rows + " * " + text(frame.length)), text(coordinate(thread_coordinate, schedule_.threads)),
            schedule_.threads};
  }
  const int lanes = schedule_.walk.lanes;
  std::string count = lanes > 1 ? named(fmt::format("{} * {}", lanes, share_.steps)) : share_.steps;
  if (mask) count = fmt::format("{} ? {} : 0", values_.value(*mask).within(Binding::sum), count);
  return {text(start + lanes * share_.first), count, text(share_.member), schedule_.row_threads};
}

/// Space for a run, with room to align it as its tensor is.
std::string Stager::reserve(const std::string& name, DType dtype) {
  const DimExpr pitch = 16 * ceil_divide(schedule_.segment * info(dtype).bytes, 16) + 32;
  const std::string space = writer_.reserve_shared(pitch * schedule_.rows_per_block(), name);
  writer_.call(pitch, fmt::format("{}_pitch", show(dtype)));
  return schedule_.staged_by_block ? space : space + added(share_.in_block * pitch);
}

std::string Stager::name_run(const std::string& stem) {
  return writer_.name(stem + (schedule_.staged_by_block ? "_rows" : "_row"));
}

/// The thread's own row in `run`.
std::string Stager::own_row(const std::string& stem, DType dtype, const std::string& run) {
  if (!schedule_.staged_by_block) return run;
  std::string row = writer_.name(stem + "_row");
  writer_.line("{}* const {} = {}{};", info(dtype).cuda, row, run, added(share_.in_block * piece_.frame.length));
  return row;
}

void Stager::stage_loads() {
  const int lanes = schedule_.walk.lanes;
  values_.in_row = lanes * Index::of({Coordinate{local_coordinate, ceil_divide(piece_.frame.length, lanes)}}) +
                   coordinate(lane_coordinate, lanes);
  if (schedule_.staged.empty()) return;
  writer_.remark("Bring the row into shared memory, 16 bytes at a time.");
  for (const ValueId id : schedule_.staged) {
    const Value& stream = piece_.formula[id];
    const auto* load = std::get_if<Load>(&stream.form);
    const std::string stem = values_.hint_for(id);
    const std::string& name = runs_[id] = name_run(stem);
    const std::string space = reserve(name, stream.dtype);
    const Run run = run_of(stream_address(stream), load != nullptr ? load->mask : std::nullopt);
    std::string source;
    if (load != nullptr) {
      source = fmt::format("{} + {}", values_.pointer(load->buffer), run.start);
    } else {
      const auto& draw = std::get<Draw>(stream.form);
      const std::string seed = values_.value(draw.seed).text;
      source = fmt::format("{}, {}, {}", seed, values_.value(draw.offset).text, run.start);
    }
    const char* function = load != nullptr ? "stage" : "stage_uniform";
    std::string copy =
        fmt::format("{}<{}>({}, {}, {}, {})", function, run.threads, space, source, run.count, run.thread);
    if (schedule_.slots == 0) copy = fmt::format("opaque_shared({})", copy);
    writer_.add(statement(fmt::format("{}* const {} = {};", values_.type_of(id), name, copy), {values_.line_of(id)}));
    values_.staged[id] = own_row(stem, stream.dtype, name);
  }
  writer_.line("wait_for_stages();");
}

Statements Stager::stage_stores(const Sweep& sweep) {
  Statements copies;
  for (const std::size_t at : sweep.stores) {
    if (std::ranges::count(schedule_.staged_stores, at) == 0) continue;
    const Store& store = piece_.stores[at];
    const Buffer& buffer = kernel_.buffers[store.buffer];
    const Run run = run_of(store.address, {});
    const std::string target = fmt::format("{} + {}", values_.pointer(store.buffer), run.start);
    const std::string name = name_run(buffer.stem());
    const auto host = schedule_.hosts.find(at);
    const bool hosted = host != schedule_.hosts.end();
    if (hosted) values_.overwritten.insert(host->second);
    const std::string place =
        hosted ? runs_.at(host->second) : fmt::format("aligned_like({}, {})", target, reserve(name, buffer.dtype));
    writer_.line("{}* const {} = {};", info(buffer.dtype).cuda, name, place);
    values_.staged_stores[at] = own_row(buffer.stem(), buffer.dtype, name);
    if (copies.empty()) copies.push_back({"__syncthreads();"});
    copies.push_back(statement(fmt::format("{}<{}>({}, {}, {}, {});", hosted ? "unstage_anywhere" : "unstage",
                                           run.threads, target, name, run.count, run.thread),
                               {store.line}));
  }
  return copies;
}

}  // namespace fuseplan
