#include "simulator/device.hpp"
#include "simulator/launch_rules.hpp"

namespace fuseplan::simulator {
namespace {

Fault no_such(std::string_view what) { return {CUDA_ERROR_INVALID_HANDLE, fmt::format("the {} is not loaded", what)}; }

/// A CUkernel and its CUfunction are the same handle.
Kernel* kernel_of(const Device& device, const void* handle) {
  const auto found = device.kernels.find(handle);
  return found != device.kernels.end() ? found->second : nullptr;
}

Refusal load(Device& device, CUlibrary* handle, const void* image, CUjit_option* /*jit_options*/, void** /*jit_values*/,
             unsigned /*jit_count*/, CUlibraryOption* /*options*/, void** /*values*/, unsigned /*count*/) {
  if (handle == nullptr || image == nullptr) return invalid("the handle's pointer or the image is null");
  std::string text = static_cast<const char*>(image);
  if (text.starts_with("\177ELF")) return Fault{CUDA_ERROR_INVALID_PTX, "the simulator runs PTX, not a cubin"};
  Result<std::unique_ptr<Library>> library = load_library(std::move(text), device.memory);
  if (library.has_error()) return Fault{CUDA_ERROR_INVALID_PTX, library.error().message};
  *handle = reinterpret_cast<CUlibrary>(library.value().get());
  device.libraries.emplace(*handle, std::move(library.value()));
  return std::nullopt;
}

Refusal unload(Device& device, CUlibrary handle) {
  const auto found = device.libraries.find(handle);
  if (found == device.libraries.end()) return no_such("library");
  for (const Kernel& kernel : found->second->kernels) device.kernels.erase(&kernel);
  release_variables(*found->second, device.memory);
  device.libraries.erase(found);
  return std::nullopt;
}

Refusal get_kernel(Device& device, CUkernel* handle, CUlibrary library, const char* name) {
  const auto found = device.libraries.find(library);
  if (found == device.libraries.end()) return no_such("library");
  if (name == nullptr) return invalid("the name is null");
  Kernel* kernel = find_kernel(*found->second, name);
  if (kernel == nullptr) return Fault{CUDA_ERROR_NOT_FOUND, fmt::format("the library has no kernel {}", name)};
  device.kernels.emplace(kernel, kernel);
  return give(handle, reinterpret_cast<CUkernel>(kernel));
}

Refusal get_function(Device& device, CUfunction* function, CUkernel handle) {
  if (kernel_of(device, handle) == nullptr) return no_such("kernel");
  return give(function, reinterpret_cast<CUfunction>(handle));
}

Refusal set_kernel_attribute(Device& device, CUfunction_attribute attribute, int value, CUkernel handle,
                             CUdevice ordinal) {
  Kernel* kernel = kernel_of(device, handle);
  if (kernel == nullptr) return no_such("kernel");
  if (Refusal refusal = check_ordinal(ordinal)) return refusal;
  return set_attribute(*kernel, attribute, value, device.model);
}

Refusal get_parameter(Device& device, CUkernel handle, std::size_t index, std::size_t* offset, std::size_t* size) {
  const Kernel* kernel = kernel_of(device, handle);
  if (kernel == nullptr) return no_such("kernel");
  const std::vector<Extent>& parameters = kernel->program.parameters;
  if (index >= parameters.size()) return invalid(fmt::format("the kernel has {} parameters", parameters.size()));
  if (size != nullptr) *size = parameters[index].bytes;
  return give(offset, parameters[index].offset);
}

Refusal prepare(const Device& device, CUfunction function, const CUlaunchConfig* config, Launch& launch) {
  const Kernel* kernel = kernel_of(device, function);
  if (kernel == nullptr) return no_such("kernel");
  if (config == nullptr) return invalid("the configuration is null");
  if (Refusal refusal = check_stream(device, config->hStream)) return refusal;
  return configure(launch, *kernel, *config, device.model);
}

Refusal count_active_clusters(Device& device, int* count, CUfunction function, const CUlaunchConfig* config) {
  Launch launch;
  if (Refusal refusal = prepare(device, function, config, launch)) return refusal;
  return give(count, active_clusters(launch, device.model));
}

Refusal launch_kernel(Device& device, const CUlaunchConfig* config, CUfunction function, void** arguments,
                      void** extra) {
  Launch launch;
  if (Refusal refusal = prepare(device, function, config, launch)) return refusal;
  if (Refusal refusal = take_arguments(launch, arguments, extra)) return refusal;
  LaunchOutcome outcome = run_launch(launch, device.options, device.memory);
  if (device.options.count && !outcome.fault) device.counters.push_back(std::move(outcome.counters));
  device.sticky_fault = outcome.fault;
  return outcome.fault;
}

}  // namespace

void add_kernel_calls(Driver& table) {
  table.library_load_data = entry<load, Needs::initialization>;
  table.library_unload = entry<unload, Needs::initialization>;
  table.library_get_kernel = entry<get_kernel, Needs::initialization>;
  table.kernel_set_attribute = entry<set_kernel_attribute, Needs::initialization>;
  table.kernel_get_param_info = entry<get_parameter, Needs::initialization>;
  table.kernel_get_function = entry<get_function>;
  table.occupancy_max_active_clusters = entry<count_active_clusters>;
  table.launch_kernel_ex = entry<launch_kernel>;
}

}  // namespace fuseplan::simulator
