#pragma once

#include <string>
#include <vector>

#include "planner/plan.hpp"

namespace infill {

/// Prints the document of `infill plan --json`. `exported` names the files that --export wrote.
void print_plan_json(const Survey& survey, const std::string& currency,
                     const std::vector<std::string>& exported);

}  // namespace infill
