#pragma once

#include "base/output/output_file.hpp"
#include "bench/study/report.hpp"
#include "profiler/timeline.hpp"

namespace infill {

/// Of the first seed.
void add_requests(TimelineWriter& timeline, const Report& report);

/// A row for every request that was offered.
void write_requests(OutputFile& csv, const Report& report);

}  // namespace infill
