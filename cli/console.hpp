#pragma once

#include <fuseplan/adt/result.hpp>

#include "inspect/terminal.hpp"

// Standard output and standard error. Printing to either ends the display of progress.

namespace fuseplan {

/// The width is that of COLUMNS, or else of the terminal. Colour needs a terminal, and no NO_COLOR.
[[nodiscard]] Terminal standard_output();

[[nodiscard]] Result<void> print(std::string_view text);
/// A line on standard error.
void print_note(std::string_view line);

/// Names the step that begins. If standard error is a terminal and the work lasts, one line there shows the step and
/// the time spent.
void show_progress(std::string step);
void end_progress();

}  // namespace fuseplan
