#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "fleet/usage_counter.hpp"

namespace infill {

/// Prints the document of `infill fleet --json`. `price` is the price of a GPU-hour.
/// `reports` holds the whole period and, after --split, the parts before and after the split.
void print_fleet_json(std::span<const fleet::FleetReport> reports, std::optional<double> price,
                      const std::vector<std::string>& warnings);

}  // namespace infill
