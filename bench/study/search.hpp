#pragma once

#include "bench/study/report.hpp"

namespace infill {

/// The mean over the seeds of the largest multiple of all rates that the policy sustains, to within
/// 2%. It is 0 where even a sixteenth is too much. Some tenant must have a rate.
[[nodiscard]] Goodput find_goodput(ScenarioRunner& runner, const PolicyChoice& policy);

// These try each of the policy's knobs in turn, other than those that are set, until none helps.

/// For the highest geometric mean of shares that meets the targets, or else for the nearest miss.
[[nodiscard]] PolicyChoice tune_for_shares(ScenarioRunner& runner, const PolicyChoice& policy);

[[nodiscard]] Goodput tune_for_goodput(ScenarioRunner& runner, const PolicyChoice& policy);

/// How many other settings one round of tuning tries.
[[nodiscard]] std::size_t tuning_choices(const ScenarioRunner& runner, const PolicyChoice& policy);

}  // namespace infill
