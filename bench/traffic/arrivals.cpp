#include "bench/traffic/arrivals.hpp"

#include <cmath>
#include <utility>

namespace infill {

double Arrivals::count(Seconds from, Seconds length) const noexcept {
  if (!traffic) return rate * length.count();
  return density() *
         (traffic->count_until(to_traffic(from + length)) - traffic->count_until(to_traffic(from)));
}

ArrivalStream::ArrivalStream(const Arrivals& arrivals, Duration duration, std::uint64_t seed,
                             std::size_t tenant, double load, Playback playback)
    : arrivals_(&arrivals), duration_(duration), load_(load), playback_(std::move(playback)) {
  std::seed_seq sequence{seed & 0xFFFF'FFFFU, seed >> 32U, std::uint64_t{tenant}};
  random_.seed(sequence);
  if (playback_.windows.empty()) playback_.windows.emplace_back(0);
  if (arrivals.traffic) open_window(0);
}

Duration ArrivalStream::next() {
  while (true) {
    const Seconds time = arrivals_->traffic
                             ? (last_ = std::max(last_, next_recorded()))
                             : Seconds((place_ += next_gap()) / (arrivals_->rate * load_));
    const bool is_ours = index_++ % playback_.replicas == playback_.replica;
    if (time >= duration_) return Duration::max();
    const auto rounded = std::chrono::round<Duration>(time);
    if (is_ours) return rounded < duration_ ? rounded : Duration::max();
  }
}

std::int64_t ArrivalStream::count_rest() const {
  std::int64_t count = 0;
  for (ArrivalStream copy = *this; copy.next() < Duration::max();) ++count;
  return count;
}

// Returns the gap before the next arrival, in units of the mean gap.
double ArrivalStream::next_gap() {
  switch (arrivals_->pattern) {
    case Arrivals::Pattern::bursty: return bursty_(random_);
    case Arrivals::Pattern::uniform:
      // The first gap is random, so that tenants with equal rates do not all arrive together.
      return index_ == 0 ? std::uniform_real_distribution<double>()(random_) : 1.0;
    case Arrivals::Pattern::recorded:
      // A recorded rate does not say when the requests came, so they come at random.
      if (arrivals_->traffic->is_log()) return 1;
      break;
    case Arrivals::Pattern::poisson: break;
  }
  return std::exponential_distribution<double>()(random_);
}

Seconds ArrivalStream::next_recorded() {
  const Seconds length = Seconds(duration_) / static_cast<double>(playback_.windows.size());
  while (true) {
    place_ += next_gap() / arrivals_->density();
    const Seconds within =
        (arrivals_->to_timeline(arrivals_->traffic->time_of(place_)) - window_start_) / load_;
    if (within < Seconds{}) continue;
    if (within < length || window_ + 1 == playback_.windows.size())
      return (static_cast<double>(window_) * length) + within;
    open_window(window_ + 1);
  }
}

void ArrivalStream::open_window(std::size_t window) {
  window_ = window;
  // Under a higher load the window covers more of the traffic, and it keeps its middle.
  const Seconds length = Seconds(duration_) / static_cast<double>(playback_.windows.size());
  window_start_ = playback_.windows[window] + ((1 - load_) * length / 2);
  const Traffic& traffic = *arrivals_->traffic;
  place_ = traffic.count_until(arrivals_->to_traffic(window_start_)) - (traffic.is_log() ? 1 : 0);
}

}  // namespace infill
