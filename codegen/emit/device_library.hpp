#pragma once

#include <string>
#include <string_view>

namespace fuseplan {

/// The definitions from `kernels/*.cuh` that `code` needs, and only those, for one architecture. Each line that NVRTC
/// does not have to read shortens the compilation.
[[nodiscard]] std::string device_definitions(std::string_view code, int architecture);

/// Whether C++, CUDA or the device library has a use for `name`.
[[nodiscard]] bool is_reserved(std::string_view name);

}  // namespace fuseplan
