#pragma once

#include <functional>
#include <string>
#include <vector>

namespace infill {

/// Prints each warning on a line of standard error.
void print_warnings(const std::vector<std::string>& warnings);

/// Returns a callback that takes a job's progress, from 0 to 1, and shows it on standard error once
/// the job has run for half a second. `doing` names the job, as in "reading".
///
/// The line is erased when the last copy of the callback is destroyed. The callback is empty unless
/// standard error is a terminal.
[[nodiscard]] std::function<void(double)> progress_line(const char* doing);

}  // namespace infill
