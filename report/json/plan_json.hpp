#pragma once

#include <optional>
#include <string>
#include <vector>

#include "planner/plan.hpp"

namespace infill {

/// Prints the document of `infill plan --json`. `price` is the price of a GPU-hour, and `exported`
/// names the files that --export wrote.
void print_plan_json(const Plan& plan, std::optional<double> price,
                     const std::vector<std::string>& exported);

}  // namespace infill
