#pragma once

#include <string_view>

namespace fuseplan {

/// The text of prelude.fuse.
[[nodiscard]] std::string_view prelude_source();

/// The text of the .cuh files, in an order where each definition follows those that it uses.
[[nodiscard]] std::string_view device_code();

/// The host code that each exported launcher holds, in order.
[[nodiscard]] std::string_view portable_code();

}  // namespace fuseplan
