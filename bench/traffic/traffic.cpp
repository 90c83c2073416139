#include "bench/traffic/traffic.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace infill {
namespace {

constexpr std::int64_t block_length = std::int64_t{1} << 32U;

Traffic::Burst closest_requests(std::span<const double> times, std::size_t count) {
  const std::size_t run = std::min(count, times.size() / 2);
  std::size_t best = 0;
  for (std::size_t i = 1; i + run < times.size(); ++i) {
    if (times[i + run] - times[i] < times[best + run] - times[best]) best = i;
  }
  return {Seconds(times[best + (run / 2)]), Seconds(times[best + run] - times[best]),
          static_cast<double>(std::max<std::size_t>(1, run))};
}

// Takes the line through the points (from[i], to[i]), and returns its height at `x`.
double interpolate(const std::vector<double>& from, const std::vector<double>& to, double x) {
  const auto after = static_cast<std::size_t>(std::ranges::upper_bound(from, x) - from.begin());
  if (after == 0 || after == from.size()) return after == 0 ? to.front() : to.back();
  return std::lerp(to[after - 1], to[after],
                   (x - from[after - 1]) / (from[after] - from[after - 1]));
}

}  // namespace

Traffic::Traffic(std::span<const double> times, Seconds period)
    : period_(std::chrono::round<Duration>(period)),
      requests_(static_cast<double>(times.size())),
      bursts_{closest_requests(times, 100), closest_requests(times, 1000)} {
  lows_.reserve(times.size());
  for (const double seconds : times) {
    const std::int64_t time = std::chrono::round<Duration>(Seconds(seconds)).count();
    if (blocks_.empty() || blocks_.back().high != time / block_length)
      blocks_.push_back({time / block_length, lows_.size()});
    lows_.push_back(static_cast<std::uint32_t>(time % block_length));
  }
}

Traffic::Traffic(std::span<const Stretch> stretches)
    : ends_{0}, totals_{0}, period_(std::chrono::round<Duration>(stretches.back().end)) {
  double highest = 0;
  for (const auto& [end, per_second] : stretches) {
    const Seconds length = end - Seconds(ends_.back());
    if (per_second > highest) bursts_.fill({end - (length / 2), length});
    highest = std::max(highest, per_second);
    ends_.push_back(end.count());
    totals_.push_back(requests_ += per_second * length.count());
  }
}

Traffic Traffic::of_gaps(std::vector<double> gaps) {
  // The log repeats, so the request that ends the last gap is the one at time 0.
  double time = 0;
  for (double& gap : gaps) time += std::exchange(gap, time);
  Traffic traffic(gaps, Seconds(time));
  traffic.is_stretched = true;
  return traffic;
}

double Traffic::count_until(Seconds time) const noexcept {
  double rounds = std::floor(time / period());
  const Seconds rest = time - (rounds * period());
  if (!is_log()) return (rounds * requests_) + interpolate(ends_, totals_, rest.count());

  Duration exact = std::max(Duration{}, std::chrono::round<Duration>(rest));
  if (exact >= period_) {
    exact -= period_;
    ++rounds;
  }
  const std::int64_t high = exact.count() / block_length;
  const auto block = std::ranges::lower_bound(blocks_, high, {}, &Block::high);
  const auto start_of = [&](auto one) {
    return one == blocks_.end() ? lows_.end()
                                : lows_.begin() + static_cast<std::ptrdiff_t>(one->first);
  };
  auto end = start_of(block);
  if (block != blocks_.end() && block->high == high)
    end = std::upper_bound(end, start_of(block + 1), exact.count() % block_length);
  return (rounds * requests_) + static_cast<double>(end - lows_.begin());
}

Seconds Traffic::time_of(double number) const noexcept {
  if (const double whole = std::floor(number); is_log() && whole != number)
    return time_of(whole) + ((number - whole) * (time_of(whole + 1) - time_of(whole)));
  const double rounds = std::floor(number / requests_);
  const double rest = number - (rounds * requests_);
  if (!is_log()) return (rounds * period()) + Seconds(interpolate(totals_, ends_, rest));

  const auto index = std::min(static_cast<std::size_t>(std::max(0.0, rest)), lows_.size() - 1);
  const Block& block = *std::prev(std::ranges::upper_bound(blocks_, index, {}, &Block::first));
  return (rounds * period()) + Duration((block.high * block_length) + lows_[index]);
}

}  // namespace infill
