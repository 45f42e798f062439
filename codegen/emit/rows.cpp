// A piece that groups of threads sweep along rows: the elementwise, rows and columns layouts.
#include <fmt/format.h>

#include "codegen/emit/staging.hpp"
#include "codegen/emit/sweeper.hpp"

namespace fuseplan {
namespace {

class RowWriter {
 public:
  RowWriter(const KernelContext& kernel, const Piece& piece, const Schedule& schedule)
      : kernel_(kernel),
        piece_(piece),
        frame_(piece.frame),
        schedule_(schedule),
        writer_(kernel.writer),
        sweeper_(kernel, piece, schedule.threads),
        values_(sweeper_.values),
        by_columns_(schedule.layout == Layout::columns),
        step_lanes_(by_columns_ ? 1 : schedule.walk.lanes),
        row_lanes_(by_columns_ ? schedule.walk.lanes : 1),
        single_(by_columns_ ? schedule.walk
                            : schedule.elements.in_vectors({column_coordinate, frame_.length}, step_coordinate, 1)) {
    values_.walk = single_;
  }

  void write() {
    if (schedule_.cluster > 1) writer_.line("cluster_start();");
    name_sizes();
    locate();
    if (piece_.row_run == 0) {
      write_row(group_, floor_divide(frame_.rows, row_lanes_), schedule_.rows_per_block() > 1);
    } else {
      write_run_of_rows();
    }
  }

 private:
  void name_sizes() {
    const std::string_view unit = step_lanes_ > 1 ? "vectors" : "elements";
    const DimExpr rows = floor_divide(frame_.rows, row_lanes_);
    writer_.call(frame_.length, "length");
    writer_.call(floor_divide(frame_.length, step_lanes_), fmt::format("{}{}", frame_.rows == 1 ? "" : "row_", unit));
    writer_.call(frame_.length - modulo(frame_.length, step_lanes_), "tail_start");
    writer_.call(rows, "rows");
    writer_.call(rows - 1, "last_row");
    writer_.call(schedule_.parts, frame_.folds ? "parts" : "blocks");
    writer_.call(schedule_.parts - 1, frame_.folds ? "last_part" : "last_block");
    writer_.call(schedule_.segment, "part_length");
    writer_.call(floor_divide(schedule_.segment, step_lanes_), fmt::format("part_{}", unit));
    if (by_columns_) writer_.call(ceil_divide(rows, schedule_.rows_per_block()), "blocks_across");
    if (piece_.row_run == 0) return;
    writer_.call(piece_.row_run, "run_length");
    writer_.call(ceil_divide(frame_.rows, piece_.row_run), "runs");
  }

  /// Finds the thread's group, its place in that, and the block's part of a row.
  void locate() {
    const Index block = coordinate(block_coordinate, schedule_.blocks);
    const Index thread = coordinate(thread_coordinate, schedule_.threads);
    const int groups = schedule_.rows_per_block();
    if (by_columns_) {
      writer_.define_lanes();
      const auto place = divide_index(thread, groups);
      const auto parts = divide_index(block, ceil_divide(floor_divide(frame_.rows, row_lanes_), groups));
      std::tie(member_, in_block_, part_, first_group_) =
          std::tuple(place.quotient, place.remainder, parts.quotient, parts.remainder * groups);
    } else {
      const auto place = divide_index(thread, schedule_.row_threads);
      const auto parts = divide_index(block, schedule_.parts);
      std::tie(member_, in_block_, part_, first_group_) =
          std::tuple(place.remainder, place.quotient, parts.remainder, parts.quotient * groups);
    }
    const auto named = [&](std::int32_t id, const char* hint, const Index& value, const DimExpr& extent) {
      writer_.define(id, hint, value);
      return value == 0 ? value : Index::of({Coordinate{id, extent}});
    };
    member_ = named(member_coordinate, "member", member_, schedule_.row_threads);
    in_block_ = named(in_block_coordinate, "group_in_block", in_block_, groups);
    const char* role = piece_.row_run != 0 ? "run" : groups == 1 ? "row" : "group";
    group_ = named(group_coordinate, role, first_group_ + in_block_, schedule_.blocks * groups);
    part_ = named(part_coordinate, "part", part_, schedule_.parts);
    if (piece_.row_run != 0) writer_.define(part_coordinate, "part", group_);
    first_ = part_ * floor_divide(schedule_.segment, step_lanes_);
  }

  std::string text(const Index& index) { return writer_.index(index).text; }
  std::string declare(std::string_view hint, const std::string& value) {
    return value.find(' ') == std::string::npos
               ? value
               : writer_.declare(writer_.index_type(), hint, writer_.local(value)).text;
  }

  /// The thread's steps along a row. They are none unless `live`, if that is given.
  Course course(const std::string& live) {
    const DimExpr segment = floor_divide(schedule_.segment, step_lanes_);
    // Steps that count from the start of the block's part are places in its staged rows too.
    const bool staged = !schedule_.staged.empty() || !schedule_.staged_stores.empty();
    const Index first = staged ? 0 : first_;
    Course course{schedule_.walk, first + member_, schedule_.row_threads, schedule_.slots};
    if (first != first_) course.first = declare("first", text(first_));
    course.lanes_of_its_own = !by_columns_;
    course.full_slots = schedule_.full_slots;
    course.live = live;
    // Four vectors or eight single elements are in flight at once. A long vector in shared memory is enough by itself.
    const int lanes = schedule_.walk.lanes;
    course.unrolled = lanes == 1 ? 8 : schedule_.staged.empty() || lanes < 8 ? 4 : 1;
    course.steps = ceil_divide(segment, schedule_.row_threads);
    std::string end = text(floor_divide(frame_.length, step_lanes_));
    if (first != first_) end = writer_.greater(fmt::format("{} - {}", end, course.first), "0");
    if (schedule_.parts != 1 && schedule_.slots == 0) end = writer_.lesser(end, text(first + segment));
    if (!live.empty()) end = fmt::format("{} ? {} : 0", live, end);
    course.end = row_end_ = declare("end", end);
    if (schedule_.blocked) {
      // An odd number of steps puts neighbouring threads in different banks of shared memory.
      course.steps = 2 * floor_divide(course.steps, 2) + 1;
      writer_.call(course.steps, "thread_length");
      course.start = first + member_ * course.steps;
      course.stride = 1;
      course.end = declare("stop", writer_.lesser(row_end_, text(course.start + course.steps)));
    }
    return course;
  }

  /// Everything for the row numbered `row` of `rows`. A thread past the last row still takes part in barriers and
  /// shuffles, as one with no elements in the last row.
  void write_row(const Index& row, const DimExpr& rows, bool may_be_past) {
    if (may_be_past) {
      values_.live = writer_.declare("bool", "live", writer_.local(writer_.test(rows - 1 - row).text));
      writer_.define(row_coordinate, "row", [this, row, rows, here = writer_.local("").scopes] {
        // Asking for an index may add an argument, and compilers differ in the order of a call's operands.
        const std::string wanted = text(row);
        return Expr{writer_.lesser(wanted, text(rows - 1)), Binding::atom, here};
      });
    } else {
      writer_.define(row_coordinate, "row", row);
    }
    course_ = course(values_.live.text);
    stager_.emplace(kernel_, piece_, schedule_, values_, RowShare{member_, in_block_, first_group_, first_, row_end_});
    stager_->stage_loads();
    if (schedule_.slots > 1 || schedule_.sweeps.passes.size() > 1) sweeper_.preload(course_, schedule_.preloaded);
    for (const Sweep& sweep : schedule_.sweeps.passes) write_sweep(sweep);
    write_row_stores();
  }

  /// Each group goes through a run of rows, folding their columns as it goes, and then stores those folds.
  void write_run_of_rows() {
    const Course whole = course(writer_.test(ceil_divide(frame_.rows, piece_.row_run) - 1 - group_).text);
    for (std::size_t at = 0; at < piece_.stores.size(); ++at) {
      const Store& store = piece_.stores[at];
      if (store.span != Span::column) continue;
      const DType dtype = piece_.formula[store.value].dtype;
      column_folds_[at] =
          sweeper_.array(whole, writer_.innermost(), values_.fold_type(store.column_fold, dtype), info(dtype).bytes,
                         kernel_.buffers[store.buffer].stem() + "_fold", Sweeper::Form::folds);
    }
    if (whole.slots == 0) {
      sweeper_.sweep_afresh(whole, [&] {
        for (const auto& [at, fold] : column_folds_) values_.for_each_lane(fold() + " = {};");
      });
    }
    writer_.remark("Go through the run of rows, folding each column on the way.");
    writer_.open();
    const Expr counter = writer_.local(writer_.counter("n", "row_in_run"));
    writer_.define(cross_coordinate, counter);
    write_row(group_ * piece_.row_run + Index::of({Coordinate{cross_coordinate, piece_.row_run}}), frame_.rows, true);
    if (!schedule_.staged.empty() || !schedule_.staged_stores.empty()) writer_.line("__syncthreads();");
    Statements body = writer_.close();
    writer_.loop(count_to(counter.text, text(piece_.row_run)), std::move(body), 1);
    writer_.remark("Leave the folds of the run's columns for a later kernel.");
    sweeper_.sweep_afresh(whole, [&] {
      for (const auto& [at, fold] : column_folds_)
        values_.store(piece_.stores[at], {fold() + ".result()", Binding::atom, 0, false, {}, {piece_.stores[at].line}});
    });
  }

  /// A fold's kind and operand; a running sum starts from a plain one.
  [[nodiscard]] RowFold fold_of(ValueId id) const {
    const auto* fold = std::get_if<RowFold>(&piece_.formula[id].form);
    return fold != nullptr ? *fold : RowFold{Fold::sum, std::get<RunningSum>(piece_.formula[id].form).operand, false};
  }

  std::string type_of_fold(ValueId id) {
    return values_.fold_type(fold_of(id).fold, piece_.formula[fold_of(id).operand].dtype, schedule_.long_sums);
  }

  void accumulate(const std::string& accumulator, const RowFold& fold, std::int32_t line) {
    const Expr element = values_.element_for(fold, frame_.column);
    values_.for_each_lane(fmt::format("{}.add({});", accumulator, element.text), element.origin.within(line));
  }

  void announce(const Sweep& sweep) {
    const std::vector<Sweep>& all = schedule_.sweeps.passes;
    if (all.size() > 1) writer_.remark(fmt::format("Sweep {} of {}.", &sweep - all.data() + 1, all.size()));
    if (all.size() == 1 && (schedule_.slots != 1 || !schedule_.staged.empty())) writer_.add({});
  }

  void write_sweep(const Sweep& sweep) {
    announce(sweep);
    const std::string lanes = row_lanes_ > 1 ? fmt::format("[{}]", row_lanes_) : "";
    const std::string lane = row_lanes_ > 1 ? fmt::format("[{}]", writer_.lane) : "";
    std::vector<std::string> accumulators;
    for (const ValueId id : sweep.folds) {
      const std::string name = writer_.name(values_.hint_for(id) + "_fold");
      writer_.add(statement(fmt::format("{} {}{};", type_of_fold(id), name, lanes), {values_.line_of(id)}));
      accumulators.push_back(name + lane);
    }
    Statements copies = stager_->stage_stores(sweep);
    const auto body = [&](const std::vector<ValueId>& kept) {
      std::vector<ValueId> wanted = kept;
      for (const ValueId id : sweep.folds) wanted.push_back(fold_of(id).operand);
      for (const std::size_t at : sweep.stores)
        std::ranges::copy(operands_of(piece_.stores[at]), std::back_inserter(wanted));
      values_.expect_uses(std::move(wanted));
      for (const ValueId id : kept) sweeper_.keep(course_, id);
      for (std::size_t at = 0; at < sweep.folds.size(); ++at) {
        accumulate(accumulators[at], fold_of(sweep.folds[at]), values_.line_of(sweep.folds[at]));
      }
      std::vector<std::size_t> stores;
      for (const std::size_t at : sweep.stores) {
        const Store& store = piece_.stores[at];
        if (store.span == Span::element) stores.push_back(at);
        if (store.span == Span::column)
          accumulate(column_folds_.at(at)(), {store.column_fold, store.value, false}, store.line);
      }
      values_.store(stores);
    };
    sweeper_.sweep(course_, [&] { body(sweep.kept); });
    if (schedule_.tail) write_tail([&] { body({}); });
    for (Statement& copy : copies) writer_.add(std::move(copy));
    for (std::size_t at = 0; at < sweep.folds.size(); ++at) finish_fold(sweep.folds[at], accumulators[at]);
  }

  /// The elements after the last whole vector go to the last part of the row.
  void write_tail(const std::function<void()>& body) {
    writer_.remark("The elements after the last whole vector.");
    std::vector<std::string> conditions;
    if (!values_.live.text.empty()) conditions.push_back(values_.live.text);
    if (schedule_.parts != 1) conditions.push_back(writer_.test(part_ + 1 - schedule_.parts).text);
    Course tail{single_, frame_.length - modulo(frame_.length, step_lanes_) + member_, schedule_.row_threads};
    // It is unrolled: in a rolled loop of constant length, NVRTC 13.0 can invert a test for the last step.
    const std::int64_t most = modulo(frame_.length, step_lanes_).as_constant().value_or(step_lanes_ - 1);
    tail.slots = static_cast<int>((most + schedule_.row_threads - 1) / schedule_.row_threads);
    tail.end = text(frame_.length);
    if (!conditions.empty()) writer_.open();
    sweeper_.sweep_afresh(tail, body);
    if (!conditions.empty()) writer_.add(block(fmt::format("if ({})", fmt::join(conditions, " && ")), writer_.close()));
  }

  void finish_fold(ValueId id, const std::string& accumulator) {
    const bool scans = std::holds_alternative<RunningSum>(piece_.formula[id].form);
    const Origin origin{values_.line_of(id)};
    std::string before;
    if (scans) {
      values_.scan_starts[id] = writer_.name(values_.hint_for(id) + "_start");
      writer_.line("{} {};", type_of_fold(id), values_.scan_starts[id]);
      before = ", &" + values_.scan_starts[id];
    }
    std::string merged = accumulator;
    const int near = by_columns_ ? schedule_.rows_per_block() : 1;
    if (schedule_.row_threads > 1) {
      merged = fmt::format("fold_threads<{}, {}>({}{})", near, near * schedule_.row_threads, merged, before);
    }
    if (schedule_.cluster > 1)
      merged = fmt::format("fold_cluster<{}, {}>({}{})", schedule_.cluster, cluster_folds_++, merged, before);
    if (scans) {
      if (merged != accumulator) writer_.add(statement(merged + ";", origin));
      return;
    }
    Expr result = writer_.local((row_lanes_ == 1 ? merged : accumulator) + ".result()");
    result.origin = origin;
    if (row_lanes_ == 1) {
      result = writer_.declare(values_.type_of(id), values_.hint_for(id), result);
    } else if (merged != accumulator) {
      writer_.loop(count_to(writer_.lane, row_lanes_),
                   {statement(fmt::format("{} = {};", accumulator, merged), origin)}, 0);
    }
    result.per_lane = row_lanes_ > 1;
    writer_.innermost().values[id] = result;
  }

  /// One thread of the group stores what there is one of for each row.
  void write_row_stores() {
    std::vector<std::size_t> stores;
    bool in_place = false;
    for (std::size_t at = 0; at < piece_.stores.size(); ++at) {
      if (piece_.stores[at].span != Span::row) continue;
      stores.push_back(at);
      in_place = in_place || kernel_.buffers[piece_.stores[at].buffer].updated;
    }
    if (stores.empty()) return;
    writer_.add({});
    if (in_place && schedule_.row_threads > 1)
      writer_.line("{}", schedule_.cluster > 1 ? "cluster_arrive(), cluster_wait();" : "__syncthreads();");
    std::vector<std::string> conditions;
    if (!values_.live.text.empty()) conditions.push_back(values_.live.text);
    if (member_ != 0) conditions.push_back(writer_.index(member_).within(Binding::sum) + " == 0");
    if (schedule_.cluster > 1) conditions.push_back(writer_.index(part_).within(Binding::sum) + " == 0");
    writer_.open(row_lanes_);
    values_.store(stores);
    writer_.add(
        block(conditions.empty() ? "" : fmt::format("if ({})", fmt::join(conditions, " && ")), writer_.close()));
  }

  const KernelContext& kernel_;
  const Piece& piece_;
  const Frame& frame_;
  const Schedule& schedule_;
  Writer& writer_;
  Sweeper sweeper_;
  ValueWriter& values_;
  bool by_columns_;
  int step_lanes_, row_lanes_;  ///< The lanes go along a row, or across rows.
  Walk single_;                 ///< With no lanes along the row.

  Index member_;                          ///< The thread's place in its group.
  Index group_, first_group_, in_block_;  ///< Its group: of all, the block's first, and the difference.
  Index part_, first_;                    ///< The block's part of the row, and that part's first step.
  std::string row_end_;
  Course course_;
  std::optional<Stager> stager_;
  std::map<std::size_t, Sweeper::Element> column_folds_;
  int cluster_folds_ = 0;
};

}  // namespace

void write_rows(const KernelContext& kernel, const Piece& piece, const Schedule& schedule) {
  RowWriter(kernel, piece, schedule).write();
}

}  // namespace fuseplan
