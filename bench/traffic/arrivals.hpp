#pragma once

#include <cstdint>
#include <memory>
#include <random>
#include <vector>

#include "bench/traffic/traffic.hpp"

namespace infill {

/// `Arrivals` describes when a tenant's requests arrive. Recorded traffic lies on the scenario's
/// timeline, which all tenants share, so that peaks which came together are replayed together.
struct Arrivals {
  enum class Pattern : std::uint8_t {
    poisson,
    uniform,
    bursty,    ///< The gaps are gamma-distributed, with a coefficient of variation of 2.
    recorded,  ///< The requests are those of `traffic`, scaled to match the rate.
  };

  double rate = 0;  ///< The mean number of requests a second.
  Pattern pattern = Pattern::poisson;
  std::shared_ptr<const Traffic> traffic{};
  Seconds start{};  ///< The time on the scenario's timeline at which the traffic starts.

  // These four are only for recorded traffic.

  /// Returns how many requests come for each one that was recorded.
  [[nodiscard]] double density() const noexcept {
    return traffic->is_stretched ? 1 : rate / traffic->mean_rate();
  }

  /// Returns the time after which the traffic repeats on the scenario's timeline.
  [[nodiscard]] Seconds period() const noexcept { return traffic->period() / speed(); }
  /// Converts a time on the scenario's timeline to the traffic's own time, and back.
  [[nodiscard]] Seconds to_traffic(Seconds time) const noexcept { return (time - start) * speed(); }
  [[nodiscard]] Seconds to_timeline(Seconds time) const noexcept {
    return start + (time / speed());
  }

  /// Returns the number of requests that are expected in `length`, from `from` on the timeline.
  [[nodiscard]] double count(Seconds from, Seconds length) const noexcept;

 private:
  [[nodiscard]] double speed() const noexcept {
    return traffic->is_stretched ? rate / traffic->mean_rate() : 1;
  }
};

/// A `Playback` says which of a tenant's requests a run gets.
struct Playback {
  /// The starts of the windows of recorded traffic, on the scenario's timeline. They are played one
  /// after another, each for an equal part of the run. With none, the run starts at time 0.
  std::vector<Seconds> windows{};
  /// The requests are dealt in turn to this many replicas, and the run gets those of `replica`.
  int replicas = 1;
  int replica = 0;
};

/// An `ArrivalStream` draws a tenant's arrival times one by one. Each pair of seed and tenant has
/// its own random sequence.
class ArrivalStream {
 public:
  /// `arrivals` must outlive the stream. Its rate is multiplied by `load`.
  ArrivalStream(const Arrivals& arrivals, Duration duration, std::uint64_t seed, std::size_t tenant,
                double load = 1, Playback playback = {});

  /// Returns the next arrival, or `Duration::max()` if no more comes before `duration`.
  [[nodiscard]] Duration next();

  /// Returns the number of arrivals that `next` has yet to give.
  [[nodiscard]] std::int64_t count_rest() const;

 private:
  [[nodiscard]] double next_gap();
  [[nodiscard]] Seconds next_recorded();
  void open_window(std::size_t window);

  const Arrivals* arrivals_;
  Duration duration_;
  double load_;
  Playback playback_;
  std::mt19937_64 random_;
  std::gamma_distribution<double> bursty_{0.25, 4};
  std::int64_t index_ = 0;  // The number of requests so far, for all the replicas.
  // The place of the last request: its time in mean gaps, or its number in the recorded traffic.
  double place_ = 0;
  std::size_t window_ = 0;
  Seconds window_start_{};  // On the scenario's timeline.
  Seconds last_{};          // The time of the last recorded request.
};

}  // namespace infill
