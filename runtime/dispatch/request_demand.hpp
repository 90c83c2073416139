#pragma once

#include <infill/profile.hpp>

#include "packer/demand.hpp"
#include "profiler/recording.hpp"

// This file says what the runtime expects of work, and which work may use a narrow lane. The model
// calls the same functions.

namespace infill {

/// Returns the demand of a recorded request that runs as one closure, including the host's gaps.
[[nodiscard]] Demand closure_demand(const Profile& profile, const RequestProfile& request);

/// Returns the first estimate for a tenant's closures, which is the demand of the profile's median
/// request. The profile must have a request.
[[nodiscard]] Demand typical_closure(const Profile& profile);

/// Returns whether a sweep or counters give the kernel's loads, so that they are no prediction.
[[nodiscard]] bool has_measured_loads(const KernelProfile& kernel) noexcept;

/// Returns the demand of a graph's node that a warm-up has timed. A scaling curve depends on the
/// kernel's time, so each node gets a curve of its own.
[[nodiscard]] Demand timed_demand(const KernelKey& kernel, Duration time, const GpuSpec& gpu);

/// Returns the demand as that of a graph's node. Only a kernel that is not cooperative can be
/// rebuilt for a narrow lane.
[[nodiscard]] Demand as_graph_node(Demand demand, bool can_be_rebuilt) noexcept;

/// Returns the demand as that of an elastic kernel, which can run on any lane.
[[nodiscard]] Demand as_elastic(Demand demand) noexcept;

/// Returns a step's time, less any overlap with the steps before it. Steps are replayed on one
/// stream, so removing the overlap keeps a request at its recorded length.
[[nodiscard]] Duration exposed_time(const Step& step) noexcept;

}  // namespace infill
