#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <infill/gpu.hpp>

namespace infill {

using Row = std::vector<std::string>;

/// Prints rows as columns. `align` has an 'l' or an 'r' for each; its last letter repeats.
void print_table(const std::vector<Row>& rows, std::string_view align);

/// To standard error.
void print_warnings(const std::vector<std::string>& warnings);

/// Shows how far a job has got, on standard error, once it has taken half a second. The line goes
/// when the last copy of the function does. Empty unless standard error is a terminal.
[[nodiscard]] std::function<void(double)> progress_line(const char* doing);

/// "41%"
[[nodiscard]] std::string percent(double share);

/// "0.41"
[[nodiscard]] std::string ratio(double value);

[[nodiscard]] std::string time_or_dash(std::optional<Duration> time);

/// "0.41 +-0.02": in ASCII, so that its bytes are its width. Without a value, a dash.
[[nodiscard]] std::string with_margin(std::optional<double> value, std::optional<double> margin,
                                      std::string (*format)(double));

/// A report's first line, which says whether it was measured.
[[nodiscard]] std::string describe_source(std::string_view source, const GpuSpec& gpu);

}  // namespace infill
