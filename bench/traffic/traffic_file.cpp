#include "bench/traffic/traffic_file.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <random>
#include <set>

#include "base/errors.hpp"
#include "base/text.hpp"

namespace infill {
namespace {

// From 2001 to 2099, the seconds since 1970 lie in this range.
constexpr double first_clock = 978'307'200;
constexpr double last_clock = 4'102'444'800;
// Longer traffic would not fit in a `Duration`.
constexpr double longest_seconds = 4e9;

// Returns the unit in which the value would be a time of the clock, if there is one.
std::optional<double> clock_unit(double value) {
  for (const double unit : {1.0, 1e-3, 1e-6, 1e-9}) {
    if (value * unit >= first_clock && value * unit < last_clock) return unit;
  }
  return std::nullopt;
}

// Returns whether the values rise as times do. A log that is written as requests end is a little
// out of order, so it is enough that each quarter lies below the next but one.
bool rises(std::span<const double> values) {
  std::set<double> distinct;
  for (std::size_t i = 0; i < values.size() && distinct.size() < 3; ++i) distinct.insert(values[i]);
  if (distinct.size() < 3) return false;
  const std::size_t quarter = values.size() / 4;
  const auto is_below = [&](std::size_t i) {
    return std::ranges::max(values.subspan(i * quarter, quarter)) <
           std::ranges::min(values.subspan((i + 2) * quarter, quarter));
  };
  return std::ranges::is_sorted(values) || (quarter > 2 && is_below(0) && is_below(1));
}

// Returns whether the seconds are at least 1 apart and evenly spaced, as a monitor's samples are.
bool looks_sampled(std::span<const double> times) {
  if (times.size() < 3 || times[1] - times[0] < 1) return false;
  const auto is_other_step = [&](double a, double b) {
    const double steps = (b - a) / (times[1] - times[0]);
    return std::abs(steps - std::round(steps)) > 1e-3 || steps < 0.5;
  };
  const double even_span = (times[1] - times[0]) * static_cast<double>(times.size() - 1);
  return std::ranges::adjacent_find(times, is_other_step) == times.end() &&
         times.back() - times.front() < 1.2 * even_span;
}

// Returns whether the values could be up to a year of a spreadsheet's dates, which count the days
// since 1900. The limits are the years 2010 and 2050.
bool could_be_days(std::span<const double> values) {
  const auto [least, most] = std::ranges::minmax(values);
  return least > 40'179 && most < 54'789 && most - least < 366;
}

ArrivalsAre meaning_of(const Columns& columns, const TrafficFile& file) {
  if (file.are == ArrivalsAre::rates && columns.rates.empty())
    throw InputError("it has no rates. Give a table with a header, like `time,rate`");
  if (file.are == ArrivalsAre::gaps && columns.has_dates)
    throw InputError("it holds dates, which are no gaps. Remove `arrivals_are`");
  if (!columns.rates.empty()) return ArrivalsAre::rates;
  if (const auto known = file.are ? file.are : columns.are) return *known;
  if (clock_unit(std::ranges::min(columns.values))) return ArrivalsAre::times;
  if (!rises(columns.values)) return ArrivalsAre::gaps;
  throw InputError(
      "its numbers rise, so they could be times or gaps. Add `arrivals_are = \"times\"` or "
      "`\"gaps\"` to the tenant");
}

void check_length(double seconds, std::size_t requests) {
  if (seconds > longest_seconds)
    throw InputError("it lasts for over a century. Give its unit, like `arrivals_unit = \"ms\"`");
  if (seconds < 1e-9 * static_cast<double>(requests))
    throw InputError("it has no gap above 0, so it gives no rate. Give a longer log");
}

Traffic log_of(std::vector<double> times) {
  const double first = std::ranges::min(times);
  const bool is_clock = clock_unit(first) == 1.0;
  if (!is_clock && times.size() > 20 && !rises(times) &&
      !rises(std::vector(times.rbegin(), times.rend())) && !std::ranges::is_sorted(times)) {
    throw InputError(
        "its times do not rise, so they may be latencies or gaps. Sort them, or add `arrivals_are "
        "= \"gaps\"` to the tenant");
  }
  const bool is_whole = std::ranges::all_of(
      times, [](double time) { return std::abs(time - std::round(time)) < 1e-6; });
  std::mt19937_64 random;
  for (double& time : times)
    time += (is_whole ? std::uniform_real_distribution<double>()(random) : 0) - first;
  std::ranges::sort(times);
  const double span = times.back() - times.front();
  check_length(span, times.size());
  // One mean gap joins the last request to the first, with half of it at each end.
  const double gap = span / static_cast<double>(times.size() - 1);
  const double shift = (gap / 2) - times.front();
  for (double& time : times) time += shift;
  Traffic traffic(times, Seconds(span + gap));
  if (is_clock) traffic.clock = Seconds(first - shift);
  if (is_whole)
    traffic.origin = ", whose times are whole seconds, each spread at random over its second";
  return traffic;
}

Traffic rate_of(const Columns& columns) {
  std::map<double, double> sums;
  for (std::size_t i = 0; i < columns.values.size(); ++i) {
    if (columns.rates[i] < 0 || columns.rates[i] > 1e12)
      throw InputError("it has a rate that is negative or too large. Give requests a second");
    sums[columns.values[i]] += columns.rates[i];
  }
  if (sums.size() < 2)
    throw InputError("it has only one sample. Give the rate over a range of time");
  std::vector<double> steps;
  for (auto at = std::next(sums.begin()); at != sums.end(); ++at)
    steps.push_back(at->first - std::prev(at)->first);
  std::ranges::sort(steps);
  const double step = steps[(steps.size() - 1) / 2];
  const double first = sums.begin()->first - step;
  check_length(sums.rbegin()->first - first, sums.size());

  std::vector<Traffic::Stretch> stretches;
  for (const auto& [time, sum] : sums) {
    const Seconds end(time - first);
    // A sample stands for the step before it. Where samples are missing, there are no requests.
    if (!stretches.empty() && end - stretches.back().end > Seconds(1.5 * step))
      stretches.push_back({end - Seconds(step), 0});
    stretches.push_back({end, columns.has_counts ? sum / step : sum});
  }
  if (std::ranges::max(stretches, {}, &Traffic::Stretch::per_second).per_second < 1e-9)
    throw InputError("its rate is always 0. Check the query and its range");
  Traffic traffic(stretches);
  if (clock_unit(first) == 1.0) traffic.clock = Seconds(first);
  traffic.origin = ", a rate, at which requests come at random";
  return traffic;
}

Traffic traffic_of(Columns columns, const TrafficFile& file) {
  if (columns.values.empty()) throw InputError("it has no requests. Check the export or the query");
  const ArrivalsAre are = meaning_of(columns, file);
  std::optional<double> unit = file.unit ? file.unit : columns.unit;
  if (!file.unit && are != ArrivalsAre::gaps) {
    if (const auto of_clock = clock_unit(std::ranges::min(columns.values))) unit = of_clock;
  }
  if (!unit && are != ArrivalsAre::gaps && could_be_days(columns.values)) {
    throw InputError(
        "its times could be seconds, or the days that a spreadsheet makes of dates. Export it with "
        "dates, or add `arrivals_unit = \"s\"` to the tenant");
  }
  if (!columns.has_dates) {
    for (double& value : columns.values) value *= unit.value_or(1);
  }
  if (are == ArrivalsAre::rates) return rate_of(columns);
  if (are == ArrivalsAre::gaps) {
    check_length(std::reduce(columns.values.begin(), columns.values.end()), columns.values.size());
    return Traffic::of_gaps(std::move(columns.values));
  }
  if (!file.are && columns.has_others && looks_sampled(columns.values)) {
    throw InputError(
        "its times are evenly spaced, so each row could be a request or a sample of a rate. Add "
        "`arrivals_are = \"times\"` or `\"rates\"` to the tenant");
  }
  return log_of(std::move(columns.values));
}

}  // namespace

Traffic read_traffic(const TrafficFile& file) {
  return with_context(file.path.string(), [&] {
    InputFile input(file.path);
    Traffic traffic = traffic_of(read_columns(input, file.are), file);
    traffic.origin.insert(0, printable(file.path.filename().string(), 80));
    return traffic;
  });
}

}  // namespace infill
