#pragma once

#include <optional>
#include <string>
#include <vector>

#include "planner/plan.hpp"
#include "report/page.hpp"

namespace infill {

/// Returns the page of `infill plan`, which compares all modes and shows the placement of `chosen`.
/// `price` is the price of a GPU-hour, and `exported` names the files that --export wrote.
[[nodiscard]] Page plan_page(const Plan& plan, std::optional<double> price, const Mode& chosen,
                             const std::vector<std::string>& exported);

}  // namespace infill
