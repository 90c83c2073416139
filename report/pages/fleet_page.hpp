#pragma once

#include "report/figures/fleet_figures.hpp"
#include "report/page.hpp"

namespace infill {

/// Returns the page of `infill fleet`.
[[nodiscard]] Page fleet_page(const FleetResult& result);

}  // namespace infill
