#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

// Stands in for the CUDA runtime under an exported launcher.

namespace fuseplan::testing {

struct RecordedLaunch {
  std::string symbol;
  std::array<std::uint32_t, 3> grid, block;
  std::size_t shared_bytes;
  std::vector<std::uint64_t> arguments;
};

[[nodiscard]] std::vector<RecordedLaunch>& recorded_launches();
[[nodiscard]] std::uint64_t recorded_status_address();

/// The linker's options that send a launcher's calls here.
inline constexpr std::string_view wrapped_calls =
    "--wrap=cudaLaunchKernel,--wrap=cudaGetDevice,--wrap=cudaDeviceGetAttribute,--wrap=cudaFuncGetAttributes,"
    "--wrap=cudaFuncSetAttribute,--wrap=cudaHostAlloc,--wrap=cudaThreadExchangeStreamCaptureMode";

}  // namespace fuseplan::testing
