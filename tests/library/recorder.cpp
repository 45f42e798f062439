#include "tests/library/recorder.hpp"

#include <cxxabi.h>
#include <dlfcn.h>

#include <algorithm>
#include <memory>

namespace fuseplan::testing {
namespace {

int status_word = 0;

/// From the commas in its name.
std::size_t parameter_count(const char* symbol) {
  const std::unique_ptr<char, void (*)(void*)> name(abi::__cxa_demangle(symbol, nullptr, nullptr, nullptr), std::free);
  return 1 + std::ranges::count(std::string_view(name.get()), ',');
}

}  // namespace

std::vector<RecordedLaunch>& recorded_launches() {
  static std::vector<RecordedLaunch> launches;
  return launches;
}

std::uint64_t recorded_status_address() { return reinterpret_cast<std::uintptr_t>(&status_word); }

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): the linker chooses the names.
extern "C" {

int __wrap_cudaLaunchKernel(const void* kernel, std::array<std::uint32_t, 3> grid, std::array<std::uint32_t, 3> block,
                            void** arguments, std::size_t shared_bytes) {
  Dl_info found{};
  if (dladdr(kernel, &found) == 0 || found.dli_sname == nullptr) return 1;
  RecordedLaunch& launch =
      recorded_launches().emplace_back(RecordedLaunch{found.dli_sname, grid, block, shared_bytes, {}});
  launch.arguments.resize(parameter_count(found.dli_sname));
  for (std::uint64_t& value : launch.arguments) value = *static_cast<std::uint64_t*>(*arguments++);
  return 0;
}

int __wrap_cudaHostAlloc(void** memory) {
  *memory = &status_word;
  return 0;
}

int __wrap_cudaGetDevice() { return 0; }
int __wrap_cudaDeviceGetAttribute() { return 0; }
int __wrap_cudaFuncGetAttributes() { return 0; }
int __wrap_cudaFuncSetAttribute() { return 0; }
int __wrap_cudaThreadExchangeStreamCaptureMode() { return 0; }
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

}  // namespace fuseplan::testing
