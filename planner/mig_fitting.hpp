#pragma once

#include "planner/placement.hpp"

namespace infill {

/// An instance for each tenant: of `layout` if it is given, and else the smallest that serves it,
/// grown into what the others leave. With `is_sliced`, tenants may also take turns on an instance.
/// The trials must outlive it.
[[nodiscard]] PlacementRules mig_fitting(const Trials& trials, const MigLayout& layout,
                                         bool is_sliced);

}  // namespace infill
