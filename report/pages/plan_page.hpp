#pragma once

#include <string>
#include <vector>

#include "planner/plan.hpp"
#include "report/page.hpp"

namespace infill {

/// Returns the page of `infill plan`, which compares all cards and modes, and shows the placement
/// of `chosen` on the best card. `exported` names the files that --export wrote.
[[nodiscard]] Page plan_page(const Survey& survey, const std::string& currency, const Mode& chosen,
                             const std::vector<std::string>& exported);

}  // namespace infill
