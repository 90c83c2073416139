#pragma once

#include "report/figures/fleet_figures.hpp"
#include "report/page.hpp"

namespace infill {

/// Adds the states over time, for the fleet and for each GPU, if the logs have dates.
void add_fleet_pictures(Page& page, const FleetResult& result);

}  // namespace infill
