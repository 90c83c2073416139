#pragma once

#include "bench/study/load.hpp"

namespace infill {

/// Makes a *close-up*: a run for tenants whose requests are too rare for other runs to test their
/// targets. Participant `i` is rare until it has been offered `wanted[i]` requests. Whenever no
/// rare one has a request under way, all their arrivals are moved earlier, so that the next comes
/// soon. The requests still wait for each other as they would, and meet the other tenants' usual
/// load.
///
/// Returns the latencies of each participant's wanted requests, or of those that had ended at
/// `trial.duration`. With `trial.stops_at_miss`, the run ends when one misses its target.
[[nodiscard]] std::vector<std::vector<Duration>> run_close_up(
    const Scenario& scenario, const Platform& platform, const Trial& trial,
    std::span<const Participant> participants, std::span<const std::int64_t> wanted);

}  // namespace infill
