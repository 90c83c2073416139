#include "bench/traffic/windows.hpp"

#include <algorithm>
#include <cmath>

namespace infill {
namespace {

// A search tries at most this many starts for a window, and then searches around the best again.
constexpr double most_starts = 20'000;
// A window is searched for in steps of this part of its length.
constexpr std::size_t steps_per_window = 4;

// Returns the starts of up to `count` windows that do not overlap, the busiest first. They start in
// the `span` that begins at `from`.
std::vector<Seconds> search(std::span<const Flow> flows, Seconds from, Seconds span, Seconds length,
                            std::size_t count) {
  const Seconds step = std::max(length / steps_per_window, span / most_starts);
  const auto slots = static_cast<std::size_t>(std::ceil(span / step));
  const auto time_at = [&](std::size_t slot) { return from + (static_cast<double>(slot) * step); };
  std::vector<double> work(slots + steps_per_window);  // The work until each start that is tried.
  for (const auto& [arrivals, weight] : flows) {
    for (std::size_t i = 0; i < work.size(); ++i)
      work[i] += weight * arrivals->density() *
                 arrivals->traffic->count_until(arrivals->to_traffic(time_at(i)));
  }
  // It now becomes the work in the window that begins at each start, or -1 once that is taken.
  for (std::size_t i = 0; i < slots; ++i) work[i] = work[i + steps_per_window] - work[i];
  work.resize(slots);

  std::vector<Seconds> starts;
  while (starts.size() < count) {
    const auto best = static_cast<std::size_t>(std::ranges::max_element(work) - work.begin());
    if (work[best] < 0) break;
    for (std::size_t i = best - std::min(best, steps_per_window - 1);
         i < std::min(slots, best + steps_per_window); ++i)
      work[i] = -1;
    const Seconds spare = (steps_per_window * step) - length;
    starts.push_back(spare > length / steps_per_window
                         ? search(flows, time_at(best), spare, length, 1)[0]
                         : time_at(best) + (spare / 2));
  }
  return starts;
}

// Returns a start from which a replay of all the traffic is unlikely to cut a burst in two: the
// request before the longest gap, of a few that are drawn.
Seconds quiet_start(const Arrivals& arrivals, std::mt19937_64& random) {
  constexpr int draws = 8;
  const Traffic& traffic = *arrivals.traffic;
  std::pair<Seconds, double> best;
  for (int i = 0; i < draws; ++i) {
    const double number =
        std::floor(std::uniform_real_distribution<double>(0, traffic.requests())(random));
    best = std::max(best, {traffic.time_of(number + 1) - traffic.time_of(number), number});
  }
  return arrivals.to_timeline(traffic.time_of(best.second) - traffic.time_of(0));
}

Seconds period_of(const Flow& flow) { return flow.arrivals->period(); }

}  // namespace

Seconds longest_period(std::span<const Flow> flows) noexcept {
  return flows.empty() ? Seconds{} : period_of(std::ranges::max(flows, {}, period_of));
}

std::vector<Seconds> busiest_windows(std::span<const Flow> flows, Seconds length, std::size_t count,
                                     std::uint64_t seed) {
  std::vector<Seconds> starts(count);
  if (flows.empty()) return starts;
  const Arrivals& longest = *std::ranges::max(flows, {}, period_of).arrivals;
  const bool covers_all = length >= longest.period();
  const std::vector<Seconds> busiest =
      covers_all ? std::vector<Seconds>()
                 : search(flows, longest.start, longest.period(), length, count);
  for (std::size_t i = 0; i < count; ++i) {
    std::mt19937_64 random(seed + i);
    if (!covers_all) {
      starts[i] = busiest[i % busiest.size()] +
                  (std::uniform_real_distribution<double>(-0.05, 0.05)(random) * length);
    } else if (seed + i != 1) {
      starts[i] = quiet_start(longest, random);
    }
  }
  return starts;
}

std::vector<Seconds> burst_windows(std::span<const Flow> flows, Seconds length,
                                   std::span<const Seconds> taken) {
  std::vector<Seconds> starts;
  for (const auto& [arrivals, weight] : flows) {
    const Seconds burst = arrivals->to_timeline(arrivals->traffic->sharpest_burst());
    const Seconds period = arrivals->period();
    const auto holds_it = [&](Seconds start) {
      const Seconds within = burst - start - (std::floor((burst - start) / period) * period);
      return within > 0.1 * length && within < 0.9 * length;
    };
    if (length < period && std::ranges::none_of(taken, holds_it) &&
        std::ranges::none_of(starts, holds_it))
      starts.push_back(burst - (length / 2));
  }
  return starts;
}

Peak peak_of(const Arrivals& arrivals, Seconds patience) {
  Peak peak{arrivals.rate};
  if (!arrivals.traffic) return peak;
  const Seconds least = std::min(std::max(patience, Seconds(1)), arrivals.period() / 10);
  for (const Traffic::Burst& burst : arrivals.traffic->bursts()) {
    const Seconds middle = arrivals.to_timeline(burst.middle);
    const Seconds length =
        std::max(least, arrivals.to_timeline(burst.middle + burst.length) - middle);
    // In a long log, a few requests come up to four standard deviations closer by luck alone.
    const bool is_few = burst.requests > 0 && burst.requests < 500;
    const double luck = is_few ? 1 + (4 / std::sqrt(burst.requests)) : 1;
    const Seconds busiest =
        search(std::array{Flow{&arrivals}}, arrivals.start, arrivals.period(), length, 1)[0];
    for (const Seconds start : {middle - (length / 2), busiest}) {
      const double rate = arrivals.count(start, length) / length.count() / luck;
      if (rate > peak.rate) peak = {rate, start + (length / 2)};
    }
  }
  return peak;
}

}  // namespace infill
