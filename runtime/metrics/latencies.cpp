#include <algorithm>
#include <cmath>
#include <numeric>

#include <infill/metrics.hpp>

namespace infill {
namespace {

// The buckets' upper edges, from 1 us to 100 s. One more bucket holds all longer times.
constexpr auto edges = [] {
  constexpr std::array first_decade = {1000, 1250, 1500, 2000, 2500, 3000, 4000, 5000, 6000, 8000};
  std::array<Duration, 81> all{};
  for (std::size_t i = 0; i < all.size(); ++i) {
    all[i] =
        i < first_decade.size() ? Duration(first_decade[i]) : 10 * all[i - first_decade.size()];
  }
  return all;
}();

}  // namespace

void Latencies::add(Duration time) noexcept {
  static_assert(std::tuple_size_v<decltype(counts_)> == edges.size() + 1);
  ++counts_[static_cast<std::size_t>(std::ranges::lower_bound(edges, time) - edges.begin())];
  ++count_;
  sum_ += time;
  longest_ = std::max(longest_, time);
}

std::int64_t Latencies::at_most(Duration bound) const noexcept {
  const auto buckets = std::ranges::upper_bound(edges, bound) - edges.begin();
  return std::reduce(counts_.begin(), counts_.begin() + buckets);
}

std::optional<Duration> Latencies::quantile(double part) const noexcept {
  if (count_ == 0) return std::nullopt;
  const double rank = std::max(1.0, std::ceil((part * static_cast<double>(count_)) - 1e-9));
  std::int64_t seen = 0;
  for (std::size_t i = 0; i < edges.size(); ++i) {
    seen += counts_[i];
    if (static_cast<double>(seen) >= rank) return std::min(edges[i], longest_);
  }
  return longest_;
}

}  // namespace infill
