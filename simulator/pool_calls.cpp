#include "simulator/stream_rules.hpp"

// A pool keeps no memory: each allocation gets a new address, so that a use after its free always faults.

namespace fuseplan::simulator {
namespace {

Refusal check_pools(const State& state) {
  if (state.model.memory_pools) return std::nullopt;
  return Fault{CUDA_ERROR_NOT_SUPPORTED, "the device has no memory pools"};
}

Refusal create_pool(State& state, CUmemoryPool* handle, const CUmemPoolProps* properties) {
  if (Refusal refusal = check_pools(state)) return refusal;
  if (Refusal refusal = check_unsafe_call(state, "cuMemPoolCreate")) return refusal;
  if (properties == nullptr || properties->allocType != CU_MEM_ALLOCATION_TYPE_PINNED ||
      properties->location.type != CU_MEM_LOCATION_TYPE_DEVICE) {
    return invalid("a pool must be of pinned memory on a device");
  }
  if (Refusal refusal = check_ordinal(state, properties->location.id)) return refusal;
  return give_new(state, handle, state.pools, properties->location.id);
}

Fault no_such_pool() { return no_such("pool", CUDA_ERROR_INVALID_VALUE); }

Refusal destroy_pool(State& state, CUmemoryPool handle) {
  if (Refusal refusal = check_unsafe_call(state, "cuMemPoolDestroy")) return refusal;
  if (state.pools.erase(handle) == 0) return no_such_pool();
  return std::nullopt;
}

Refusal set_pool_attribute(State& state, CUmemoryPool handle, CUmemPool_attribute attribute, void* value) {
  if (Refusal refusal = check_unsafe_call(state, "cuMemPoolSetAttribute")) return refusal;
  if (!state.pools.contains(handle)) return no_such_pool();
  if (value == nullptr) return invalid("the pointer to the value is null");
  switch (attribute) {
    case CU_MEMPOOL_ATTR_RELEASE_THRESHOLD:
    case CU_MEMPOOL_ATTR_REUSE_FOLLOW_EVENT_DEPENDENCIES:
    case CU_MEMPOOL_ATTR_REUSE_ALLOW_OPPORTUNISTIC:
    case CU_MEMPOOL_ATTR_REUSE_ALLOW_INTERNAL_DEPENDENCIES: return std::nullopt;
    case CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH:
    case CU_MEMPOOL_ATTR_USED_MEM_HIGH:
      if (*static_cast<const cuuint64_t*>(value) == 0) return std::nullopt;
      return invalid("a high-water mark can only be set to 0");
    default: return invalid(fmt::format("pool attribute {} cannot be set", static_cast<int>(attribute)));
  }
}

Refusal use_stream_for_memory(State& state, CUstream handle, std::string_view call, Stream& stream) {
  if (Refusal refusal = check_pools(state)) return refusal;
  if (Refusal refusal = use_stream(state, handle, stream)) return refusal;
  return capture_of(state, stream) != nullptr ? std::nullopt : check_unsafe_call(state, call);
}

Refusal allocate_from_pool(State& state, CUdeviceptr* address, std::size_t bytes, CUmemoryPool pool, CUstream handle) {
  Stream stream;
  if (Refusal refusal = give(address, CUdeviceptr{0})) return refusal;
  if (Refusal refusal = use_stream_for_memory(state, handle, "cuMemAllocFromPoolAsync", stream)) return refusal;
  const CUdevice* gpu = look_up(state.pools, pool);
  if (gpu == nullptr) return fail_on(state, stream, no_such_pool());
  if (Refusal refusal = check_allocation_size(bytes)) return fail_on(state, stream, *refusal);
  const u64 base = state.memory.reserve(bytes);
  if (base == 0) return fail_on(state, stream, out_of_memory(bytes));
  if (Refusal refusal = submit(state, stream, AllocateAt{base, bytes, *gpu})) return refusal;
  return give(address, base);
}

Refusal free_on_stream(State& state, CUdeviceptr address, CUstream handle) {
  Stream stream;
  if (Refusal refusal = use_stream_for_memory(state, handle, "cuMemFreeAsync", stream)) return refusal;
  const Capture* capture = capture_of(state, stream);
  if (capture != nullptr && !state.graph_results.contains(address) &&
      !unfreed_allocations(capture->nodes).contains(address)) {
    return fail_on(state, stream,
                   invalid(fmt::format("a captured free of {:#x} found no unfreed allocation of a graph", address)));
  }
  return submit(state, stream, FreeAt{address});
}

}  // namespace

void add_pool_calls(Driver& table) {
  table.mem_pool_create = entry<create_pool, Needs::no_fault>;
  table.mem_pool_destroy = entry<destroy_pool, Needs::initialization>;
  table.mem_pool_set_attribute = entry<set_pool_attribute, Needs::no_fault>;
  table.mem_alloc_from_pool_async = entry<allocate_from_pool, Needs::no_fault>;
  table.mem_free_async = entry<free_on_stream, Needs::no_fault>;
}

}  // namespace fuseplan::simulator
