#include "bench/traffic/traffic_file.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <random>
#include <set>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/errors.hpp"
#include "base/input/dates.hpp"
#include "base/text.hpp"

namespace infill {
namespace {

// Longer traffic would not fit in a `Duration`.
constexpr double longest_seconds = 4e9;

// Returns the unit in which the value would be a time of the clock, if there is one.
std::optional<double> clock_unit(double value) {
  for (const double unit : {1.0, 1e-3, 1e-6, 1e-9}) {
    if (is_in_this_century(Seconds(value * unit))) return unit;
  }
  return std::nullopt;
}

// Returns whether the values rise as times do. A log that is written as requests end is a little
// out of order, so it is enough that all of the first quarter lies below the third, and the second
// below the fourth.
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

// Returns the step between the times if they are about evenly spaced, as a monitor's samples are.
// Several rows may have the same time.
std::optional<double> sampling_step(std::span<const double> times) {
  // The first rows are enough to tell.
  std::set<double> distinct;
  for (std::size_t i = 0; i < times.size() && distinct.size() < 1000; ++i)
    distinct.insert(times[i]);
  std::vector<double> steps(distinct.size());
  std::adjacent_difference(distinct.begin(), distinct.end(), steps.begin());
  steps.erase(steps.begin());
  if (steps.empty()) return std::nullopt;
  std::ranges::sort(steps);
  const double usual = steps[steps.size() / 2];
  const auto alike = std::ranges::count_if(
      steps, [&](double step) { return std::abs(step - usual) < 0.05 * usual; });
  return 4 * alike >= 3 * std::ssize(steps) ? std::optional(usual) : std::nullopt;
}

// Returns whether a table's rows could be requests as well as samples of a rate.
bool is_in_doubt(const Columns& columns) {
  if (!columns.has_others || columns.values.size() < 3) return false;
  const std::optional<double> step = sampling_step(columns.values);
  if (!columns.rates.empty()) return !step;
  // A busy log in whole seconds has a step of 1 too, but several rows for each.
  const auto [first, last] = std::ranges::minmax(columns.values);
  return step > 1.5 ||
         (step > 0.99 && static_cast<double>(columns.values.size()) < 1.1 * (last - first + 1));
}

// Returns the seconds to which the times were rounded: 0, 1, or 60 if several share a minute.
double resolution_of(std::span<const double> times) {
  const auto are_multiples = [&](double step) {
    return std::ranges::all_of(times, [&](double time) {
      return std::abs(time - (step * std::round(time / step))) < 1e-6;
    });
  };
  if (are_multiples(60) && std::ranges::adjacent_find(times) != times.end()) return 60;
  return are_multiples(1) ? 1 : 0;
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
  // A few values are no log, so those are gaps even if they rise.
  if (columns.values.size() < 8 || !rises(columns.values)) return ArrivalsAre::gaps;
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
  const double resolution = resolution_of(times);
  std::mt19937_64 random;
  for (double& time : times)
    time += (resolution * std::uniform_real_distribution<double>()(random)) - first;
  std::ranges::sort(times);
  const double span = times.back() - times.front();
  check_length(span, times.size());
  // One mean gap joins the last request to the first, with half of it at each end.
  const double gap = span / static_cast<double>(times.size() - 1);
  const double shift = (gap / 2) - times.front();
  for (double& time : times) time += shift;
  Traffic traffic(times, Seconds(span + gap));
  if (is_clock) traffic.clock = Seconds(first - shift);
  if (resolution > 0)
    traffic.origin = fmt::format(", whose times are whole {0}s, each spread at random over its {0}",
                                 resolution > 1 ? "minute" : "second");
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
  traffic.origin = ", a rate at which requests come at random";
  if (!columns.rate_headings.empty())
    traffic.origin +=
        printable(fmt::format(", from \"{}\"", fmt::join(columns.rate_headings, "\" + \"")), 120);
  return traffic;
}

Traffic traffic_of(Columns columns, const TrafficFile& file) {
  if (columns.values.empty()) throw InputError("it has no requests. Check the export or the query");
  const ArrivalsAre are = meaning_of(columns, file);
  std::optional<double> unit = file.unit ? file.unit : columns.unit;
  if (are != ArrivalsAre::gaps) {
    const auto [least, most] = std::ranges::minmax(columns.values);
    if (clock_unit(most) && clock_unit(least) != clock_unit(most) && most > 100 * least)
      throw InputError(
          fmt::format("it has the time {} among times since 1970. Remove that row", least));
    if (!file.unit && clock_unit(least)) unit = clock_unit(least);
  }
  if (!unit && are != ArrivalsAre::gaps && could_be_days(columns.values)) {
    throw InputError(
        "its times could be seconds, or the days that a spreadsheet makes of dates. Export it with "
        "dates, or add `arrivals_unit = \"s\"` to the tenant");
  }
  if (!columns.has_dates) {
    for (double& value : columns.values) value *= unit.value_or(1);
  }
  if (!file.are && are != ArrivalsAre::gaps && is_in_doubt(columns)) {
    throw InputError(fmt::format(
        "its times are {}, so each row could be a request or a sample of a rate. Add "
        "`arrivals_are = \"times\"` or `\"rates\"` to the tenant",
        columns.rates.empty() ? "evenly spaced" : "uneven, though a column is named as a rate is"));
  }
  if (are == ArrivalsAre::rates) return rate_of(columns);
  if (are == ArrivalsAre::gaps) {
    check_length(std::reduce(columns.values.begin(), columns.values.end()), columns.values.size());
    return Traffic::of_gaps(std::move(columns.values));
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
