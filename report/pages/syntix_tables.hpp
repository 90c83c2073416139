#pragma once

#include "bench/study/report.hpp"
#include "report/page.hpp"

namespace infill {

/// Adds the tables of the Syntix experiment (docs/benchmarks.md): what each kernel asks for and
/// needs, and how much of the waste is reclaimed. Adds nothing unless the scenario has `sweep` or
/// `pairs` set.
void add_syntix_tables(Page& page, const Report& report, const Scenario& scenario);

}  // namespace infill
