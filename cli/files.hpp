#pragma once

#include <filesystem>
#include <fuseplan/adt/result.hpp>
#include <string_view>

namespace fuseplan {

[[nodiscard]] Result<std::string> read_file(const std::filesystem::path& path);

/// Replaces the file in one step, so that a failure leaves the old one whole and no part of the new.
[[nodiscard]] Result<void> write_file(const std::filesystem::path& path, std::string_view contents);

}  // namespace fuseplan
