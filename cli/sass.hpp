#pragma once

#include <fuseplan/adt/result.hpp>

namespace fuseplan {

/// The SASS of `cubin`, from the nvdisasm on the PATH, or else from the toolkit's.
[[nodiscard]] Result<std::string> disassemble(std::string_view cubin);

}  // namespace fuseplan
