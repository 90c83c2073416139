#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "fleet/usage_counter.hpp"
#include "report/page.hpp"

namespace infill {

/// Returns the page of `infill fleet`, which lists `top` owners, or all owners if `top` is 0.
/// `reports` holds the whole period and, after --split, the parts before and after the split.
/// `price` is the price of a GPU-hour.
[[nodiscard]] Page fleet_page(std::span<const fleet::FleetReport> reports,
                              std::optional<double> price, std::size_t top,
                              std::vector<std::string> warnings);

}  // namespace infill
