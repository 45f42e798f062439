#include <cstring>

#include "simulator/device.hpp"

namespace fuseplan::simulator {
namespace {

Fault outside(u64 address, u64 bytes) {
  return invalid(fmt::format("the {} bytes at {:#x} are not inside one allocation", bytes, address));
}

Refusal allocate(Device& device, std::size_t bytes, AllocationKind kind, u64& base) {
  if (bytes == 0) return invalid("an allocation cannot have 0 bytes");
  const Allocation* allocation = device.memory.allocate(bytes, kind);
  if (allocation == nullptr) return Fault{CUDA_ERROR_OUT_OF_MEMORY, fmt::format("the host cannot map {} bytes", bytes)};
  base = allocation->base;
  return std::nullopt;
}

/// Memory goes back to the host even after a fault, since `reset` lets the process go on.
Refusal release(Device& device, u64 base, AllocationKind kind) {
  Refusal refusal = check_state(device, Needs::context);
  if (refusal && !device.sticky_fault) return refusal;
  if (base == 0 || device.memory.release(base, kind) || refusal) return refusal;
  return invalid(fmt::format("no allocation of this kind starts at {:#x}", base));
}

Refusal allocate_device(Device& device, CUdeviceptr* address, std::size_t bytes) {
  u64 base = 0;
  if (Refusal refusal = give(address, base)) return refusal;
  if (Refusal refusal = allocate(device, bytes, AllocationKind::device, base)) return refusal;
  return give(address, base);
}

Refusal allocate_host(Device& device, void** pointer, std::size_t bytes, unsigned /*flags*/) {
  u64 base = 0;
  if (Refusal refusal = give(pointer, nullptr)) return refusal;
  if (Refusal refusal = allocate(device, bytes, AllocationKind::mapped_host, base)) return refusal;
  return give(pointer, device.memory.find(base, bytes)->data.get());
}

Refusal free_device(Device& device, CUdeviceptr address) { return release(device, address, AllocationKind::device); }

Refusal free_host(Device& device, void* pointer) {
  return release(device, reinterpret_cast<u64>(pointer), AllocationKind::mapped_host);
}

Refusal get_device_pointer(Device& device, CUdeviceptr* address, void* pointer, unsigned flags) {
  const Allocation* allocation = device.memory.find(reinterpret_cast<u64>(pointer), 1);
  if (flags != 0) return invalid("cuMemHostGetDevicePointer takes no flags");
  if (allocation == nullptr || allocation->kind != AllocationKind::mapped_host) {
    return invalid("the pointer is not into mapped host memory");
  }
  return give(address, reinterpret_cast<u64>(pointer));
}

Refusal copy_to_device(Device& device, CUdeviceptr target, const void* source, std::size_t bytes) {
  if (bytes == 0) return std::nullopt;
  Allocation* allocation = device.memory.find(target, bytes);
  if (allocation == nullptr) return outside(target, bytes);
  if (source == nullptr) return invalid("the source is null");
  std::memmove(allocation->data.get() + (target - allocation->base), source, bytes);
  allocation->mark_written(target - allocation->base, bytes);
  return std::nullopt;
}

Refusal copy_to_host(Device& device, void* target, CUdeviceptr source, std::size_t bytes) {
  if (bytes == 0) return std::nullopt;
  const Allocation* allocation = device.memory.find(source, bytes);
  if (allocation == nullptr) return outside(source, bytes);
  if (target == nullptr) return invalid("the target is null");
  std::memmove(target, allocation->data.get() + (source - allocation->base), bytes);
  return std::nullopt;
}

Refusal copy_on_device(Device& device, CUdeviceptr target, CUdeviceptr source, std::size_t bytes) {
  if (bytes == 0) return std::nullopt;
  const Allocation* allocation = device.memory.find(source, bytes);
  if (allocation == nullptr) return outside(source, bytes);
  return copy_to_device(device, target, allocation->data.get() + (source - allocation->base), bytes);
}

Refusal copy_on_stream(Device& device, CUdeviceptr target, CUdeviceptr source, std::size_t bytes, CUstream stream) {
  if (Refusal refusal = check_stream(device, stream)) return refusal;
  return copy_on_device(device, target, source, bytes);
}

Refusal fill(Device& device, CUdeviceptr target, unsigned char value, std::size_t bytes) {
  if (bytes == 0) return std::nullopt;
  Allocation* allocation = device.memory.find(target, bytes);
  if (allocation == nullptr) return outside(target, bytes);
  allocation->fill(target - allocation->base, bytes, value);
  return std::nullopt;
}

Refusal fill_on_stream(Device& device, CUdeviceptr target, unsigned char value, std::size_t bytes, CUstream stream) {
  if (Refusal refusal = check_stream(device, stream)) return refusal;
  return fill(device, target, value, bytes);
}

}  // namespace

void add_memory_calls(Driver& table) {
  table.mem_alloc = entry<allocate_device>;
  table.mem_free = entry<free_device, Needs::initialization>;
  table.mem_host_alloc = entry<allocate_host>;
  table.mem_free_host = entry<free_host, Needs::initialization>;
  table.mem_host_get_device_pointer = entry<get_device_pointer>;
  table.memcpy_htod = entry<copy_to_device>;
  table.memcpy_dtoh = entry<copy_to_host>;
  table.memcpy_dtod = entry<copy_on_device>;
  table.memcpy_dtod_async = entry<copy_on_stream>;
  table.memset_d8 = entry<fill>;
  table.memset_d8_async = entry<fill_on_stream>;
}

}  // namespace fuseplan::simulator
