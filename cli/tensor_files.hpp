#pragma once

#include <functional>
#include <fuseplan/tensor.hpp>
#include <optional>
#include <string_view>

namespace fuseplan {

/// NumPy's format, versions 1 to 3, in either byte order and either axis order. NumPy saves bf16 and f8e4m3
/// as untyped bytes, which are read as `declared` if that is such a type of the same size.
[[nodiscard]] Result<HostTensor> parse_npy(std::string_view file, std::optional<DType> declared);

/// The tensors of a safetensors file that `wanted` accepts; the others may be of any type.
[[nodiscard]] Result<HostTensors> parse_safetensors(std::string_view file,
                                                    const std::function<bool(std::string_view)>& wanted);
[[nodiscard]] std::string format_safetensors(const HostTensors& tensors);

/// A tensor with a copy of `data`, which must be exactly its size.
[[nodiscard]] Result<HostTensor> tensor_from_bytes(DType dtype, Extents shape, std::string_view data);

}  // namespace fuseplan
