#pragma once

#include "report/figures/fleet_figures.hpp"

namespace infill {

/// Prints the document of `infill fleet --json`.
void print_fleet_json(const FleetResult& result);

}  // namespace infill
