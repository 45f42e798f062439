#pragma once

#include <fuseplan/adt/result.hpp>
#include <string_view>

#include "simulator/ptx/syntax.hpp"

namespace fuseplan::simulator {

/// Reads the shape of a PTX module, giving no meaning to opcodes. `text` must outlive the result.
[[nodiscard]] Result<Module> parse_ptx(std::string_view text);

}  // namespace fuseplan::simulator
