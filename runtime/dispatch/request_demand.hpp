#pragma once

#include <infill/profile.hpp>

#include "packer/demand.hpp"

namespace infill {

/// Of one recorded step that takes `duration`.
[[nodiscard]] Demand step_demand(const Profile& profile, const Step& step, Duration duration);

/// Of a recorded request that runs as a whole, with the host's gaps in it.
[[nodiscard]] Demand closure_demand(const Profile& profile, const RequestProfile& request);

/// A step's time, less any in which it overlapped the steps before it. Steps are replayed on one
/// stream, and this keeps a request at its recorded length.
[[nodiscard]] Duration exposed_time(const Step& step) noexcept;

}  // namespace infill
