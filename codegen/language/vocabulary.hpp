#pragma once

#include <string_view>
#include <vector>

namespace fuseplan::language {

/// The functions, element types and constants that the compiler itself gives to a description.
[[nodiscard]] std::vector<std::string_view> primitive_names();

/// Those, and the layers of the prelude.
[[nodiscard]] std::vector<std::string_view> built_in_names();

}  // namespace fuseplan::language
