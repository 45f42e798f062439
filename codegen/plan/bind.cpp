#include "codegen/plan/bind.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <limits>

#include "codegen/plan/overlap.hpp"

namespace fuseplan {
namespace {

TensorView normalized(TensorView tensor) {
  if (tensor.strides.empty() || std::ranges::count(tensor.shape, 0) > 0)
    tensor.strides = row_major_strides(tensor.shape);
  std::int64_t dense = 1;
  for (std::size_t axis = tensor.shape.size(); axis-- > 0;) {
    if (tensor.shape[axis] == 1) tensor.strides[axis] = dense;
    dense = tensor.strides[axis] * tensor.shape[axis];
  }
  return tensor;
}

TensorViews all_tensors(const Arguments& arguments, TensorViews results) {
  for (const auto& [name, argument] : arguments) {
    if (const auto* tensor = std::get_if<TensorView>(&argument)) results.emplace(name, *tensor);
  }
  return results;
}

std::string show_form(const TensorView& tensor) {
  return fmt::format("{}[{}]", show(tensor.dtype), fmt::join(tensor.shape, ", "));
}

Result<void> check_layout(const std::string& name, const TensorView& tensor) {
  if (!tensor.strides.empty() && tensor.strides.size() != tensor.shape.size()) {
    return input_error("{} has {} axes but {} strides", name, tensor.shape.size(), tensor.strides.size());
  }
  BOOST_OUTCOME_TRY(const std::int64_t bytes, byte_size(tensor.dtype, tensor.shape));
  if (bytes == 0) return success();
  if (tensor.address == 0) return input_error("{} has elements, but its address is null", name);
  if (tensor.address % info(tensor.dtype).bytes != 0) {
    return input_error("{} is at {:#x}, which is not a multiple of the size of its {} elements", name, tensor.address,
                       show(tensor.dtype));
  }
  for (std::size_t axis = 0; axis < tensor.strides.size(); ++axis) {
    const std::int64_t limit = (1LL << 54) / tensor.shape[axis];
    if (tensor.shape[axis] > 1 && (tensor.strides[axis] > limit || tensor.strides[axis] < -limit)) {
      return input_error("the stride {} on axis {} of {} reaches past any memory", tensor.strides[axis], axis, name);
    }
  }
  return success();
}

}  // namespace

Result<TensorViews> result_forms(const Graph& graph, const Bindings& bindings) {
  TensorViews forms;
  for (const Output& result : graph.results) {
    TensorView& form = forms[result.name];
    form.dtype = graph[result.value].dtype;
    for (const DimExpr& size : graph[result.value].shape) {
      BOOST_OUTCOME_TRY(const std::int64_t extent, evaluate(size, bindings));
      form.shape.push_back(extent);
    }
    BOOST_OUTCOME_TRY(byte_size(form.dtype, form.shape));
  }
  return forms;
}

void bind_layouts(const Arguments& arguments, const TensorViews& results, Bindings& bindings) {
  for (const auto& [name, given] : all_tensors(arguments, results)) {
    const TensorView tensor = normalized(given);
    bindings[address_symbol(name)] = {static_cast<std::int64_t>(tensor.address)};
    for (std::size_t axis = 0; axis < tensor.shape.size(); ++axis)
      bindings[stride_symbol(name, axis)] = {tensor.strides[axis]};
  }
}

Result<void> check_memory(const Graph& graph, const Bindings& bindings, const Arguments& arguments,
                          const TensorViews& results) {
  BOOST_OUTCOME_TRY(const TensorViews forms, result_forms(graph, bindings));
  std::vector<std::string> written;
  for (const auto& [name, form] : forms) {
    const auto given = results.find(name);
    if (given == results.end()) return input_error("no tensor is given for the result {}", name);
    if (given->second.dtype != form.dtype || given->second.shape != form.shape) {
      return input_error("the result {} is {}, but the tensor for it is {}", name, show_form(form),
                         show_form(given->second));
    }
    written.push_back(name);
  }
  for (const Update& update : graph.updates) written.push_back(graph.parameters[update.parameter].name);
  TensorViews tensors = all_tensors(arguments, results);
  for (auto& [name, tensor] : tensors) {
    BOOST_OUTCOME_TRY(check_layout(name, tensor));
    tensor = normalized(tensor);
  }
  for (const std::string& name : written) {
    const TensorView& tensor = tensors.at(name);
    if (overlaps_itself(tensor)) return input_error("{} is written, but overlaps itself in memory; pass a copy", name);
    for (const auto& [other_name, other] : tensors) {
      if (other_name == name || !overlap(tensor, other)) continue;
      return input_error("{} is written, but overlaps {} in memory; pass a copy of one", name, other_name);
    }
  }
  return success();
}

LaunchProgram::LaunchProgram(const Plan& plan) {
  for (const NumberExpr& guard : plan.guards) guard_slots_.push_back(guards_.add(guard));
  const auto pointer = [&](const std::string& tensor) -> Field {
    if (tensor == status_tensor) return {values_.add(DimExpr(0)), Base::status, DType::i64};
    const auto buffer = std::ranges::find(plan.workspace, tensor, &WorkspaceBuffer::name);
    if (buffer != plan.workspace.end()) return {values_.add(buffer->offset), Base::workspace, DType::i64};
    return {values_.add(DimExpr::size(address_symbol(tensor))), Base::none, DType::i64};
  };
  for (const Kernel& kernel : plan.kernels) {
    Entry entry{values_.add(kernel.blocks), values_.add(kernel.shared_bytes), kernel.signature.bytes};
    for (const KernelArgument& argument : kernel.signature.arguments) {
      entry.fields.push_back(argument.id.match(
          [&](const DimExprKernelArgId& size) { return Field{values_.add(size.value), Base::none, size.dtype}; },
          [&](const InTensorDataPtrKernelArgId& in) { return pointer(in.tensor); },
          [&](const OutTensorDataPtrKernelArgId& out) { return pointer(out.tensor); },
          [&](const NumberKernelArgId& number) {
            return Field{values_.add(number.value), Base::none, number.value.dtype()};
          }));
      entry.fields.back().offset = argument.offset;
    }
    entries_.push_back(std::move(entry));
  }
}

bool LaunchProgram::guards_hold(const Bindings& bindings) const {
  const auto slots = guards_.run(bindings);
  return slots &&
         std::ranges::all_of(guard_slots_, [&](HostProgram::Slot slot) { return slots.value()[slot].bits != 0; });
}

Result<std::vector<KernelLaunch>> LaunchProgram::fill(const Bindings& bindings, Scratch scratch) const {
  BOOST_OUTCOME_TRY(const std::vector<Scalar> slots, values_.run(bindings));
  std::vector<KernelLaunch> launches;
  for (const Entry& entry : entries_) {
    KernelLaunch launch{slots[entry.blocks].bits, slots[entry.shared_bytes].bits, std::vector<std::byte>(entry.bytes)};
    if (launch.blocks > std::numeric_limits<std::int32_t>::max()) {
      return input_error("these sizes need {} blocks of threads, and a GPU takes at most 2^31 - 1", launch.blocks);
    }
    for (const Field& field : entry.fields) {
      const std::uint64_t base = field.base == Base::workspace ? scratch.workspace
                                 : field.base == Base::status  ? scratch.status
                                                               : 0;
      const std::uint64_t bits = encode(slots[field.slot], field.dtype) + base;
      std::memcpy(&launch.arguments[field.offset], &bits, info(field.dtype).bytes);
    }
    launches.push_back(std::move(launch));
  }
  return launches;
}

}  // namespace fuseplan
