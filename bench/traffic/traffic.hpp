#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <infill/units.hpp>

namespace infill {

/// A `Traffic` is a service's recorded requests: either a log of their times, or their rate over
/// time. It starts at time 0, and repeats after `period`, so any time is valid, and any request
/// number. Both may be negative.
class Traffic {
 public:
  /// A `Stretch` is a time during which the rate was constant.
  struct Stretch {
    Seconds end{};  ///< The next stretch starts here.
    double per_second = 0;
  };

  /// A `Burst` is where requests come closest together.
  struct Burst {
    Seconds middle{};
    Seconds length{};
    double requests = 0;  ///< This is 0 for a rate.
  };

  /// Makes a log from the seconds at which requests arrived. They must be in order, from 0 to
  /// `period`, and there must be at least one.
  Traffic(std::span<const double> times, Seconds period);
  /// Makes a rate from stretches, at least one of which must have requests.
  explicit Traffic(std::span<const Stretch> stretches);

  /// Makes a log in which each request comes that many seconds after the one before it.
  [[nodiscard]] static Traffic of_gaps(std::vector<double> gaps);

  [[nodiscard]] bool is_log() const noexcept { return ends_.empty(); }
  [[nodiscard]] Seconds period() const noexcept { return period_; }
  [[nodiscard]] double requests() const noexcept { return requests_; }
  [[nodiscard]] double mean_rate() const noexcept { return requests_ / period().count(); }

  /// Returns where 100 requests of a log are closest, and where 1,000 are, or half of them if there
  /// are fewer. For a rate, both are its highest stretch.
  [[nodiscard]] const std::array<Burst, 2>& bursts() const noexcept { return bursts_; }
  [[nodiscard]] Seconds sharpest_burst() const noexcept { return bursts_[0].middle; }

  /// Returns the number of requests from time 0 up to and including `time`.
  [[nodiscard]] double count_until(Seconds time) const noexcept;

  /// Returns the time of a request, where the first is number 0. A fraction lies between two
  /// requests of a log. For a rate, the result is when that many requests are expected to have
  /// come.
  [[nodiscard]] Seconds time_of(double number) const noexcept;

  /// Whether a tenant's own rate stretches the traffic's time, as it does for a file of gaps.
  /// Otherwise it changes the number of requests, and each peak keeps its time of day.
  bool is_stretched = false;
  /// The time since 1970 at which the traffic starts, if its file gave times of the clock.
  std::optional<Seconds> clock{};
  /// The file's name, and how it was read, as a phrase for reports.
  std::string origin{};

 private:
  // A day's log may have millions of requests, so each takes only the low 32 bits of its time in
  // nanoseconds. A `Block` holds the high bits of the requests from `first` on.
  struct Block {
    std::int64_t high = 0;
    std::size_t first = 0;
  };

  std::vector<std::uint32_t> lows_;
  std::vector<Block> blocks_;
  // For a rate: the end of each stretch in seconds, and the requests until then. Both start with 0.
  std::vector<double> ends_;
  std::vector<double> totals_;
  Duration period_{};
  double requests_ = 0;
  std::array<Burst, 2> bursts_{};
};

}  // namespace infill
