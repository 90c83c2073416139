#pragma once

#include "bench/study/report.hpp"
#include "report/page.hpp"

namespace infill {

/// Of the kernels that take the most time.
[[nodiscard]] Chart scaling_chart(std::span<const Profile* const> profiles);

/// Through the first request, or else through one launch of each kernel.
[[nodiscard]] Chart sm_use_chart(const Profile& profile);

/// SM use before and after packing, latency against throughput, and scaling curves.
[[nodiscard]] std::vector<Chart> report_charts(const Report& report, const Scenario& scenario);

}  // namespace infill
