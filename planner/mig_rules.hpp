#pragma once

#include "planner/placement.hpp"

namespace infill {

/// Returns the rules that give each tenant a MIG instance. The instances are those of `layout`. If
/// that is empty, each tenant gets the smallest instance that serves it, which then grows into any
/// free slices. With `is_time_sliced`, tenants may also take turns on an instance. The simulator
/// must outlive the rules.
[[nodiscard]] PlacementRules mig_rules(const SharingSimulator& simulator, const MigLayout& layout,
                                       bool is_time_sliced);

}  // namespace infill
