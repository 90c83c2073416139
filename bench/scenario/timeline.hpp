#pragma once

#include <string>
#include <vector>

#include "bench/scenario/scenario.hpp"
#include "bench/traffic/windows.hpp"

// Decides how long a scenario runs, and which parts of its tenants' recorded traffic a run replays.

namespace infill {

/// Lays the tenants' recorded traffic on one timeline. Files with times of the clock keep their
/// places against each other, or their times of day if they are from different days.
void align_traffic(std::span<TenantSpec> tenants);

/// Returns the mean time of the profile's requests when they are launched in this way.
[[nodiscard]] Seconds mean_time(const Profile& profile, LaunchMode mode,
                                const HostCosts& costs = {}) noexcept;

/// Returns the mean number of launches and copies in a request, which is what simulating it costs.
[[nodiscard]] double mean_steps(const Profile& profile) noexcept;

/// Lengthens a scenario that gave no duration, so that it covers the recorded traffic and the
/// slowest rate gets enough requests for a p99, as far as that can be simulated in a short time.
void lengthen_for_rates(Scenario& scenario);

/// Returns the starts of the windows that the run with this number replays, one after another.
/// The first run is number 0, and has the busiest window; each later run has the next busiest.
[[nodiscard]] std::vector<Seconds> windows_of_run(const Scenario& scenario, std::size_t run);

/// Returns a line for each file of traffic, with its length, and its mean and peak rates.
[[nodiscard]] std::vector<std::string> describe_traffic(const Scenario& scenario);

/// Returns lines that say what traffic was recorded, and what of it these many runs replay.
[[nodiscard]] std::vector<std::string> describe_replay(const Scenario& scenario, std::size_t runs);

}  // namespace infill
