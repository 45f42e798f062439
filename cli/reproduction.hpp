#pragma once

#include <span>
#include <string>
#include <string_view>

namespace fuseplan {

/// Gets ready to report a failure of `fuseplan COMMAND FILE WORDS...`, where the file holds `description`. From here
/// on, a crash or an abort is reported too, and ends the process with status 3. Nothing is written before a failure.
void prepare_reproduction(std::string_view command, std::string_view description, std::span<const std::string> words);

/// Saves the description, with the command in a last comment, in a temporary file, and prints a shell command that
/// repeats the failure on that file. It is safe in a signal handler.
void report_reproduction();

}  // namespace fuseplan
