#pragma once

#include "bench/scenario/scenario.hpp"
#include "cli/commands.hpp"

namespace infill::cli {

/// The scenario that the arguments name, with the options applied. Its workloads are not loaded.
[[nodiscard]] Scenario chosen_scenario(const Options& options);

}  // namespace infill::cli
