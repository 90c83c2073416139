#pragma once

#include "bench/study/report.hpp"
#include "report/page.hpp"

namespace infill {

/// Adds the results of a sweep, if the scenario has one: the threads saved and the reclaimed share
/// beside Syntix's figure, and what each kernel needs.
void add_sweep_results(Page& page, const Report& report, const Scenario& scenario);

/// Adds the results of any pairs and random mixes, for each policy and for each mix.
void add_mix_tables(Page& page, const Report& report);

}  // namespace infill
