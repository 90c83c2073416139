#pragma once

#include <infill/profile.hpp>

#include "packer/demand.hpp"

namespace infill {

/// Returns the demand of one recorded step that takes `duration`.
[[nodiscard]] Demand step_demand(const Profile& profile, const Step& step, Duration duration);

/// Returns the demand of a recorded request that runs as one closure, including the host's gaps.
[[nodiscard]] Demand closure_demand(const Profile& profile, const RequestProfile& request);

/// Returns a step's time, less any overlap with the steps before it. Steps are replayed on one
/// stream, so removing the overlap keeps a request at its recorded length.
[[nodiscard]] Duration exposed_time(const Step& step) noexcept;

}  // namespace infill
