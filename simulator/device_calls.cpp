#include <algorithm>
#include <cstdio>

#include "simulator/device.hpp"
#include "simulator/launch_rules.hpp"

namespace fuseplan::simulator {
namespace {

struct StatusText {
  CUresult status;
  const char* name;
  const char* meaning;
};

#define FUSEPLAN_STATUS(status, meaning) \
  StatusText { status, #status, meaning }
constexpr std::array status_texts{
    FUSEPLAN_STATUS(CUDA_SUCCESS, "no error"),
    FUSEPLAN_STATUS(CUDA_ERROR_INVALID_VALUE, "invalid argument"),
    FUSEPLAN_STATUS(CUDA_ERROR_OUT_OF_MEMORY, "out of memory"),
    FUSEPLAN_STATUS(CUDA_ERROR_NOT_INITIALIZED, "driver not initialized"),
    FUSEPLAN_STATUS(CUDA_ERROR_INVALID_DEVICE, "no such device"),
    FUSEPLAN_STATUS(CUDA_ERROR_INVALID_CONTEXT, "invalid context"),
    FUSEPLAN_STATUS(CUDA_ERROR_CONTEXT_IS_DESTROYED, "context destroyed"),
    FUSEPLAN_STATUS(CUDA_ERROR_NO_BINARY_FOR_GPU, "no code for this device"),
    FUSEPLAN_STATUS(CUDA_ERROR_INVALID_PTX, "invalid PTX"),
    FUSEPLAN_STATUS(CUDA_ERROR_INVALID_HANDLE, "invalid handle"),
    FUSEPLAN_STATUS(CUDA_ERROR_NOT_FOUND, "name not found"),
    FUSEPLAN_STATUS(CUDA_ERROR_ILLEGAL_ADDRESS, "illegal memory access"),
    FUSEPLAN_STATUS(CUDA_ERROR_ILLEGAL_INSTRUCTION, "illegal instruction"),
    FUSEPLAN_STATUS(CUDA_ERROR_MISALIGNED_ADDRESS, "misaligned address"),
    FUSEPLAN_STATUS(CUDA_ERROR_LAUNCH_FAILED, "fault in a kernel"),
    FUSEPLAN_STATUS(CUDA_ERROR_NOT_SUPPORTED, "not supported"),
    FUSEPLAN_STATUS(CUDA_ERROR_INVALID_CLUSTER_SIZE, "invalid cluster size"),
};
#undef FUSEPLAN_STATUS

template <const char* StatusText::* field>
CUresult describe_status(CUresult status, const char** text) {
  if (text == nullptr) return CUDA_ERROR_INVALID_VALUE;
  const auto* found = std::ranges::find(status_texts, status, &StatusText::status);
  *text = found != status_texts.end() ? found->*field : nullptr;
  return *text != nullptr ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

Refusal init(Device& device, unsigned flags) {
  if (flags != 0) return invalid("cuInit takes no flags");
  device.initialized = true;
  return std::nullopt;
}

Refusal get_version(Device& /*device*/, int* version) { return give(version, CUDA_VERSION); }

Refusal get_count(Device& /*device*/, int* count) { return give(count, 1); }

Refusal get_device(Device& /*device*/, CUdevice* handle, int ordinal) {
  if (Refusal refusal = check_ordinal(ordinal)) return refusal;
  return give(handle, 0);
}

Refusal get_name(Device& device, char* name, int length, CUdevice ordinal) {
  if (name == nullptr || length <= 0) return invalid("there is no room for the name");
  std::snprintf(name, length, "fuseplan simulator (sm_%d)", device.model.compute_capability);
  return check_ordinal(ordinal);
}

std::optional<u32> attribute_value(const DeviceModel& model, CUdevice_attribute attribute) {
  switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: return model.compute_capability / 10;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: return model.compute_capability % 10;
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: return model.multiprocessors;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK: return default_shared_bytes;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN: return model.shared_bytes_per_block;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR: return model.shared_bytes_per_multiprocessor;
    case CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK: return model.compute_capability >= 80 ? 1024 : 0;
    case CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE: return model.l2_bytes;
    case CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH: return model.compute_capability >= 90 && model.largest_cluster > 1;
    case CU_DEVICE_ATTRIBUTE_WARP_SIZE: return warp_size;
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK: return most_block_threads;
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR: return threads_per_multiprocessor(model);
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X: return largest_block[0];
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y: return largest_block[1];
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z: return largest_block[2];
    case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X: return largest_grid[0];
    case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y: return largest_grid[1];
    case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z: return largest_grid[2];
    case CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK:
    case CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR: return 65536;
    case CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY:
    case CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING: return 1;
    default: return std::nullopt;
  }
}

Refusal get_attribute(Device& device, int* result, CUdevice_attribute attribute, CUdevice ordinal) {
  if (Refusal refusal = check_ordinal(ordinal)) return refusal;
  const std::optional<u32> value = attribute_value(device.model, attribute);
  if (!value) return invalid(fmt::format("the simulator has no device attribute {}", static_cast<int>(attribute)));
  return give(result, static_cast<int>(*value));
}

CUcontext primary_context(Device& device) { return reinterpret_cast<CUcontext>(&device); }

Refusal retain_context(Device& device, CUcontext* context, CUdevice ordinal) {
  if (Refusal refusal = check_ordinal(ordinal)) return refusal;
  if (context != nullptr) ++device.context_references;
  return give(context, primary_context(device));
}

Refusal release_context(Device& device, CUdevice ordinal) {
  if (Refusal refusal = check_ordinal(ordinal)) return refusal;
  if (device.context_references == 0) return Fault{CUDA_ERROR_INVALID_CONTEXT, "the primary context is not retained"};
  if (--device.context_references == 0) {
    device.memory.release_all(AllocationKind::device);
    device.memory.release_all(AllocationKind::mapped_host);
    device.streams.clear();
    device.events.clear();
  }
  return std::nullopt;
}

Refusal get_current(Device& device, CUcontext* context) {
  return give(context, has_context() ? primary_context(device) : nullptr);
}

Refusal set_current(Device& device, CUcontext context) {
  if (context != nullptr && context != primary_context(device)) {
    return Fault{CUDA_ERROR_INVALID_CONTEXT, "the context is not the simulator's"};
  }
  has_context() = context != nullptr;
  return std::nullopt;
}

// All work is over when the call that gave it returns, so streams and events are only handles to check.

Refusal synchronize(Device& /*device*/) { return std::nullopt; }

template <auto handles, class Handle>
Refusal create_handle(Device& device, Handle* handle, unsigned /*flags*/) {
  auto token = std::make_unique<std::byte>();
  if (Refusal refusal = give(handle, reinterpret_cast<Handle>(token.get()))) return refusal;
  (device.*handles).emplace(*handle, std::move(token));
  return std::nullopt;
}

template <auto handles, class Handle>
Refusal destroy_handle(Device& device, Handle handle) {
  if ((device.*handles).erase(handle) == 0) return Fault{CUDA_ERROR_INVALID_HANDLE, "the handle is not a live one"};
  return std::nullopt;
}

Refusal synchronize_stream(Device& device, CUstream stream) { return check_stream(device, stream); }

Refusal check_event(Device& device, CUevent event) {
  if (!device.events.contains(event)) return Fault{CUDA_ERROR_INVALID_HANDLE, "the event is not a live one"};
  return std::nullopt;
}

Refusal record_event(Device& device, CUevent event, CUstream stream) {
  if (Refusal refusal = check_event(device, event)) return refusal;
  return check_stream(device, stream);
}

Refusal elapsed_time(Device& /*device*/, float* /*milliseconds*/, CUevent /*start*/, CUevent /*end*/) {
  return Fault{CUDA_ERROR_NOT_SUPPORTED, "the simulator gives no times"};
}

}  // namespace

Refusal check_ordinal(CUdevice ordinal) {
  if (ordinal != 0) return Fault{CUDA_ERROR_INVALID_DEVICE, "the simulator has only device 0"};
  return std::nullopt;
}

Refusal check_stream(const Device& device, CUstream stream) {
  const bool built_in = stream == nullptr || stream == CU_STREAM_LEGACY || stream == CU_STREAM_PER_THREAD;
  if (built_in || device.streams.contains(stream)) return std::nullopt;
  return Fault{CUDA_ERROR_INVALID_HANDLE, "the stream is not a live one"};
}

void add_device_calls(Driver& table) {
  table.get_error_name = describe_status<&StatusText::name>;
  table.get_error_string = describe_status<&StatusText::meaning>;
  table.init = entry<init, Needs::nothing>;
  table.driver_get_version = entry<get_version, Needs::nothing>;
  table.device_get_count = entry<get_count, Needs::initialization>;
  table.device_get = entry<get_device, Needs::initialization>;
  table.device_get_name = entry<get_name, Needs::initialization>;
  table.device_get_attribute = entry<get_attribute, Needs::initialization>;
  table.primary_ctx_retain = entry<retain_context, Needs::initialization>;
  table.primary_ctx_release = entry<release_context, Needs::initialization>;
  table.ctx_get_current = entry<get_current, Needs::initialization>;
  table.ctx_set_current = entry<set_current, Needs::initialization>;
  table.ctx_synchronize = entry<synchronize>;
  table.stream_create = entry<create_handle<&Device::streams, CUstream>>;
  table.stream_destroy = entry<destroy_handle<&Device::streams, CUstream>>;
  table.stream_synchronize = entry<synchronize_stream>;
  table.event_create = entry<create_handle<&Device::events, CUevent>>;
  table.event_destroy = entry<destroy_handle<&Device::events, CUevent>>;
  table.event_record = entry<record_event>;
  table.event_synchronize = entry<check_event>;
  table.event_elapsed_time = entry<elapsed_time>;
}

}  // namespace fuseplan::simulator
