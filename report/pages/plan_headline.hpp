#pragma once

#include "planner/plan.hpp"
#include "report/page.hpp"

namespace infill {

/// Gives the page its opening: the decision, its key figures, and the caveats. Every figure that
/// these quote is also in one of the page's tables.
void add_plan_headline(Page& page, const Survey& survey, const std::string& currency);

}  // namespace infill
