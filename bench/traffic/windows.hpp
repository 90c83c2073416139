#pragma once

#include <span>
#include <vector>

#include "bench/traffic/arrivals.hpp"

// A day of traffic is too long to simulate, so runs replay only its busiest windows.

namespace infill {

/// A `Flow` is a tenant's recorded traffic, with the GPU time that each of its requests brings.
struct Flow {
  const Arrivals* arrivals = nullptr;
  double weight = 1;
};

/// Returns the longest period of the flows, or 0 if there are none.
[[nodiscard]] Seconds longest_period(std::span<const Flow> flows) noexcept;

/// Returns the starts of the `count` windows in which the flows together bring the most work, the
/// busiest first. They do not overlap, unless fewer than `count` fit and the list starts again.
///
/// `seed` moves each window a little. If `length` covers all the traffic, each window starts at
/// another quiet place, and with seed 1 the first starts at time 0.
[[nodiscard]] std::vector<Seconds> busiest_windows(std::span<const Flow> flows, Seconds length,
                                                   std::size_t count, std::uint64_t seed);

/// Returns the start of a window around each flow's sharpest burst, unless that burst lies well
/// within one of the windows that start at `taken`, or within an earlier window of the result.
[[nodiscard]] std::vector<Seconds> burst_windows(std::span<const Flow> flows, Seconds length,
                                                 std::span<const Seconds> taken);

/// A `Peak` is the highest rate that arrivals keep up for a while: for one sample of a rate, or for
/// a burst of a log. Arrivals that are not recorded have one rate.
struct Peak {
  double rate = 0;
  Seconds middle{};  ///< On the scenario's timeline.
};

/// Returns the peak. It lasts at least a second, and at least `patience`, for which requests may
/// wait.
[[nodiscard]] Peak peak_of(const Arrivals& arrivals, Seconds patience = {});

}  // namespace infill
