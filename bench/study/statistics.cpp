#include "bench/study/statistics.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <vector>

namespace infill {
namespace {

// Returns the two-sided 95% critical value of Student's t for these degrees of freedom. Beyond the
// table, it uses the first terms of Fisher's expansion, which are within 0.2%.
double student_t(std::size_t freedom) {
  constexpr std::array table = {12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306};
  if (freedom <= table.size()) return table[freedom - 1];
  const auto n = static_cast<double>(freedom);
  return 1.96 + (2.372 / n) + (2.823 / (n * n));
}

}  // namespace

double mean(std::span<const double> values) noexcept {
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

std::optional<double> margin_of_error(std::span<const double> values) noexcept {
  if (values.size() < 2) return std::nullopt;
  const double centre = mean(values);
  double squares = 0;
  for (const double value : values) squares += (value - centre) * (value - centre);
  const auto count = static_cast<double>(values.size());
  return student_t(values.size() - 1) * std::sqrt(squares / (count - 1) / count);
}

std::optional<Mean> mean_of(std::span<const double> values) noexcept {
  if (values.empty()) return std::nullopt;
  return Mean{mean(values), margin_of_error(values), std::ranges::min(values), values.size()};
}

// The interval is found for the logarithms, and its wider, upper half is taken for the margin.
std::optional<Mean> geometric_mean_of(std::span<const double> values) {
  std::vector<double> logarithms(values.size());
  std::ranges::transform(values, logarithms.begin(),
                         [](double value) { return std::log(std::max(value, 1e-9)); });
  std::optional<Mean> result = mean_of(logarithms);
  if (!result) return result;
  result->value = std::exp(result->value);
  result->least = std::ranges::min(values);
  if (result->margin) result->margin = result->value * std::expm1(*result->margin);
  return result;
}

}  // namespace infill
