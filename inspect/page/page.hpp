#pragma once

#include <string_view>

namespace fuseplan {

/// The text of report.html, with its style sheet and its scripts in place.
[[nodiscard]] std::string_view report_page();

}  // namespace fuseplan
