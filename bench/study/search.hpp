#pragma once

#include "bench/study/report.hpp"

namespace infill {

/// Finds the largest multiple of all rates that the policy sustains, to within 2%, and averages it
/// over the seeds. A seed counts as 0 if even a sixteenth of the rates is too much. At least one
/// tenant must have a rate.
[[nodiscard]] Goodput find_goodput(ScenarioRunner& runner, const PolicyChoice& policy);

// The `tune_` functions vary one of the policy's knobs at a time, until no change helps. They leave
// alone the knobs that `policy` sets.

/// Returns the settings with the highest mean share among those that meet the targets, or else the
/// settings that miss by the least.
[[nodiscard]] PolicyChoice tune_for_shares(ScenarioRunner& runner, const PolicyChoice& policy);

/// Returns the highest goodput that tuning finds, with its settings.
[[nodiscard]] Goodput tune_for_goodput(ScenarioRunner& runner, const PolicyChoice& policy);

/// Returns how many settings one round of tuning tries.
[[nodiscard]] std::size_t tuning_choices(const ScenarioRunner& runner, const PolicyChoice& policy);

}  // namespace infill
