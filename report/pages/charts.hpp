#pragma once

#include "bench/study/report.hpp"
#include "report/page.hpp"

namespace infill {

/// Charts the scaling curves of the kernels that take the largest part of their profile's time.
[[nodiscard]] Chart scaling_chart(std::span<const Profile* const> profiles);

/// Charts the needed and the wasted SM-time during the profile's first request. If the profile has
/// no requests, the chart shows one launch of each kernel.
[[nodiscard]] Chart sm_use_chart(const Profile& profile);

/// Charts SM use before and after packing, latency against throughput, and the scaling curves.
[[nodiscard]] std::vector<Chart> study_charts(const Report& report, const Scenario& scenario);

}  // namespace infill
