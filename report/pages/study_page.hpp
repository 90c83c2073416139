#pragma once

#include "bench/study/report.hpp"
#include "report/page.hpp"

namespace infill {

/// Returns the page of `infill predict` or `infill bench`, which compares policies on a scenario.
[[nodiscard]] Page study_page(const Report& report, const Scenario& scenario);

}  // namespace infill
