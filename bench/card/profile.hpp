#pragma once

#include "bench/scenario/scenario.hpp"
#include "kernels/launch/workload.hpp"

namespace infill {

/// Returns a built-in workload's profile with the times that its kernels take on this card: as
/// CUPTI records them, or else by the host's clock, with a warning. If the scenario sweeps, they
/// also get curves: over green contexts where those are allowed and safe, and for an elastic kernel
/// over blocks and threads. The device's primary context must be current.
[[nodiscard]] Profile time_on_card(const kernels::Workload& workload, Profile profile,
                                   CUdevice device, const Scenario& scenario);

}  // namespace infill
