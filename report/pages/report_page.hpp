#pragma once

#include "bench/study/report.hpp"
#include "report/page.hpp"

namespace infill {

[[nodiscard]] Page report_page(const Report& report, const Scenario& scenario);

/// What each kernel asks for and what it needs, and the pairs, where the scenario has those.
void add_experiment(Page& page, const Report& report, const Scenario& scenario);

}  // namespace infill
