#pragma once

#include "base/output/output_file.hpp"
#include "report/figures/fleet_figures.hpp"

namespace infill {

/// Writes the file of `infill fleet --csv`: a row for every owner in the list.
void write_owners(OutputFile& csv, const FleetResult& result);

}  // namespace infill
