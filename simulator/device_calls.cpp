#include <algorithm>
#include <cstdio>

#include "simulator/launch_rules.hpp"
#include "simulator/state.hpp"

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
    FUSEPLAN_STATUS(CUDA_ERROR_ILLEGAL_STATE, "wrong state for the operation"),
    FUSEPLAN_STATUS(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "forbidden during a capture"),
    FUSEPLAN_STATUS(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, "capture invalidated"),
    FUSEPLAN_STATUS(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT, "legacy stream beside a capture"),
    FUSEPLAN_STATUS(CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD, "capture ended by another thread"),
    FUSEPLAN_STATUS(CUDA_ERROR_CAPTURED_EVENT, "event recorded in a capture"),
};
#undef FUSEPLAN_STATUS

template <const char* StatusText::* field>
CUresult describe_status(CUresult status, const char** text) {
  if (text == nullptr) return CUDA_ERROR_INVALID_VALUE;
  const auto* found = std::ranges::find(status_texts, status, &StatusText::status);
  *text = found != status_texts.end() ? found->*field : nullptr;
  return *text != nullptr ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

Refusal init(State& state, unsigned flags) {
  if (flags != 0) return invalid("cuInit takes no flags");
  state.initialized = true;
  return std::nullopt;
}

Refusal get_version(State& /*state*/, int* version) { return give(version, CUDA_VERSION); }

Refusal get_count(State& state, int* count) { return give(count, state.model.gpus); }

Refusal get_device(State& state, CUdevice* handle, int ordinal) {
  if (Refusal refusal = check_ordinal(state, ordinal)) return refusal;
  return give(handle, ordinal);
}

Refusal get_name(State& state, char* name, int length, CUdevice ordinal) {
  if (name == nullptr || length <= 0) return invalid("there is no room for the name");
  std::snprintf(name, length, "fuseplan simulator (sm_%d)", state.model.compute_capability);
  return check_ordinal(state, ordinal);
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
    case CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED: return model.memory_pools;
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

Refusal get_attribute(State& state, int* result, CUdevice_attribute attribute, CUdevice ordinal) {
  if (Refusal refusal = check_ordinal(state, ordinal)) return refusal;
  const std::optional<u32> value = attribute_value(state.model, attribute);
  if (!value) return invalid(fmt::format("the simulator has no device attribute {}", static_cast<int>(attribute)));
  return give(result, static_cast<int>(*value));
}

}  // namespace

void add_device_calls(Driver& table) {
  table.get_error_name = describe_status<&StatusText::name>;
  table.get_error_string = describe_status<&StatusText::meaning>;
  table.init = entry<init, Needs::nothing>;
  table.driver_get_version = entry<get_version, Needs::nothing>;
  table.device_get_count = entry<get_count, Needs::initialization>;
  table.device_get = entry<get_device, Needs::initialization>;
  table.device_get_name = entry<get_name, Needs::initialization>;
  table.device_get_attribute = entry<get_attribute, Needs::initialization>;
}

}  // namespace fuseplan::simulator
