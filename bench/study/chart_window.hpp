#pragma once

#include "bench/platform/platform.hpp"

namespace infill {

/// Returns the part of the scenario's first run that a chart of SM use shows. It is short enough to
/// show how tenants take turns, and holds a request of every tenant that gets one. `times` has each
/// participant's longest time alone.
[[nodiscard]] Interval chart_window(const Scenario& scenario,
                                    std::span<const Participant> participants,
                                    std::vector<Micros> times);

}  // namespace infill
