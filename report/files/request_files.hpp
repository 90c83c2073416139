#pragma once

#include "base/output/output_file.hpp"
#include "bench/study/report.hpp"
#include "profiler/timeline.hpp"

namespace infill {

/// Adds the first seed's completed requests to the timeline, with a group for each policy and a
/// track for each tenant.
void add_requests(TimelineWriter& timeline, const Report& report);

/// Writes the table of --csv, which has a row for every offered request. A request that did not
/// complete has only its arrival time.
void write_requests(OutputFile& csv, const Report& report);

}  // namespace infill
