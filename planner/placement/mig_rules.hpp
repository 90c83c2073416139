#pragma once

#include "planner/placement/rules.hpp"

namespace infill {

/// Returns the rules that give each replica a MIG instance. The instances are those of `layout`. If
/// that is empty, each replica gets the smallest instance that serves it, which then grows into any
/// free slices. Unless the mode is exclusive, replicas may also take turns on an instance.
[[nodiscard]] PlacementRules mig_rules(const Mode& mode, const SharingSimulator& simulator,
                                       const MigLayout& layout);

}  // namespace infill
