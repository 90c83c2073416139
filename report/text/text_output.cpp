#include "report/text/text_output.hpp"

#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <memory>

#include <fmt/format.h>

#include "base/text.hpp"
#include "base/units.hpp"
#include "profiler/cards/gpu_table.hpp"

namespace infill {

void print_table(const std::vector<Row>& rows, std::string_view align) {
  std::vector<std::size_t> widths;
  for (const Row& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  for (const Row& row : rows) {
    std::string line;
    for (std::size_t i = 0; i < row.size(); ++i) {
      line += align[std::min(i, align.size() - 1)] == 'l'
                  ? fmt::format("{:<{}}  ", row[i], widths[i])
                  : fmt::format("{:>{}}  ", row[i], widths[i]);
    }
    line.erase(line.find_last_not_of(' ') + 1);
    fmt::print("{}\n", line);
  }
}

void print_warnings(const std::vector<std::string>& warnings) {
  for (const std::string& warning : warnings) {
    // A warning that cannot be shown must not cost the user the result.
    static_cast<void>(
        std::fprintf(stderr, "infill: warning: %s\n", printable(warning, 1000).c_str()));
  }
}

std::function<void(double)> progress_line(const char* doing) {
  using Clock = std::chrono::steady_clock;
  struct Line {
    ~Line() {
      if (is_shown) static_cast<void>(std::fputs("\r\x1B[K", stderr));
    }
    Clock::time_point next = Clock::now() + std::chrono::milliseconds(500);
    bool is_shown = false;
  };
  if (::isatty(STDERR_FILENO) == 0) return {};
  return [doing, line = std::make_shared<Line>()](double done) {
    if (Clock::now() < line->next) return;
    line->next = Clock::now() + std::chrono::milliseconds(100);
    line->is_shown = true;
    fmt::print(stderr, "\rinfill: {} {:>4}", doing, percent(done));
  };
}

std::string percent(double share) { return fmt::format("{}%", std::lround(100 * share)); }

std::string ratio(double value) { return fmt::format("{:.2f}", value); }

std::string time_or_dash(std::optional<Duration> time) { return time ? format_time(*time) : "-"; }

std::string with_margin(std::optional<double> value, std::optional<double> margin,
                        std::string (*format)(double)) {
  if (!value) return "-";
  return margin ? format(*value) + " +-" + format(*margin) : format(*value);
}

std::string describe_source(std::string_view source, const GpuSpec& gpu) {
  if (source == to_string(Source::measured)) return "MEASURED on " + describe(gpu);
  if (source == to_string(Source::predicted))
    return "PREDICTED, not measured: a model of " + describe(gpu);
  return "NOT MEASURED: these figures come from the test driver, and mean nothing";
}

}  // namespace infill
