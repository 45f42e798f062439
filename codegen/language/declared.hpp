#pragma once

#include "codegen/language/language.hpp"

namespace fuseplan {

/// Each parameter's name, with the element type that its annotation spells out, if it does.
using DeclaredParameters = std::map<std::string, std::optional<DType>, std::less<>>;

/// What can be known of a fusion's parameters before the forms of its tensors are.
[[nodiscard]] DeclaredParameters declared_parameters(const Module& module, std::string_view fusion);

}  // namespace fuseplan
