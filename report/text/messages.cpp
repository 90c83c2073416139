#include "report/text/messages.hpp"

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <memory>

#include <fmt/format.h>

#include "base/text.hpp"
#include "report/text/formatting.hpp"

namespace infill {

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
    constexpr std::size_t width = 30;
    const std::string bar(static_cast<std::size_t>(std::clamp(done, 0.0, 1.0) * width), '#');
    fmt::print(stderr, "\rinfill: {} {:>4} [{:<{}}]", doing, percent(done), bar, width);
  };
}

}  // namespace infill
