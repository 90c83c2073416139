#pragma once

#include "bench/study/report.hpp"

namespace infill {

/// Prints the document of `infill predict --json` or `infill bench --json`.
void print_study_json(const Report& report, const Scenario& scenario);

}  // namespace infill
