#pragma once

#include "bench/scenario/scenario.hpp"
#include "cli/options/options.hpp"

namespace infill::cli {

/// Reads the scenario that the arguments name, or builtin:demo if they name none, and applies the
/// options that override it. The workloads are not loaded yet.
[[nodiscard]] Scenario chosen_scenario(const Options& options);

}  // namespace infill::cli
