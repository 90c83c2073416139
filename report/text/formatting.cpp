#include "report/text/formatting.hpp"

#include <cmath>

#include <cctype>
#include <cmath>

#include <fmt/format.h>

#include "base/units.hpp"
#include "profiler/cards/gpu_table.hpp"

namespace infill {

std::string percent(double share) { return fmt::format("{}%", std::lround(100 * share)); }

std::string ratio(double value) { return fmt::format("{:.2f}", value); }

std::string time_or_dash(std::optional<Duration> time) { return time ? format_time(*time) : "-"; }

std::string signed_time(Micros change) {
  return (change > Micros{} ? "+" : "") + format_time(change);
}

std::string with_margin(std::optional<double> value, std::optional<double> margin,
                        std::string (*format)(double)) {
  if (!value) return "-";
  return margin ? format(*value) + " +-" + format(*margin) : format(*value);
}

std::string money(double amount, std::string_view currency) {
  std::string digits = fmt::format("{:.0f}", std::abs(amount));
  const char* const sign = amount < 0 && digits != "0" ? "-" : "";
  for (std::size_t end = digits.size(); end > 3; end -= 3) digits.insert(end - 3, 1, ',');
  const bool is_code =
      !currency.empty() && std::isalpha(static_cast<unsigned char>(currency.back())) != 0;
  return is_code ? fmt::format("{}{} {}", sign, digits, currency)
                 : fmt::format("{}{}{}", sign, currency, digits);
}

std::string describe_source(std::string_view source, const GpuSpec& gpu) {
  if (source == to_string(Source::measured)) return "MEASURED on " + describe(gpu);
  if (source == to_string(Source::predicted))
    return "PREDICTED, not measured: a model of " + describe(gpu);
  return "NOT MEASURED: these figures come from the test driver, and mean nothing";
}

}  // namespace infill
