#pragma once

#include "packer/infill/constants.hpp"
#include "packer/policy.hpp"

namespace infill {

/// Returns whether work that lasts `time`, with this crowding, would break the tenant's target.
[[nodiscard]] inline bool would_break(const Standing& tenant, Micros time, double crowding) {
  const double slowdown = 1 + (tenant.sensitivity * crowding);
  return slowdown > tenant.headroom && time - (time / slowdown) > tuned::long_step * tenant.spare;
}

/// Returns whether a step is too long to run on the whole device beside the tenant.
[[nodiscard]] inline bool is_too_long(const Demand& step, Standing tenant) {
  // The sensitivity may have been learnt beside short blocks, which get out of the way much sooner.
  tenant.sensitivity = std::max(tenant.sensitivity, tuned::first_sensitivity);
  return step.duration > tuned::longest_piece &&
         would_break(tenant, step.duration, step.crowding());
}

/// Returns a narrow lane for each batch tenant that can use one. The lanes share no SM, and their
/// sizes maximise the weighted sum of the logarithms of the tenants' speeds. Tenants whose kernels
/// are too long for a target get only the SMs that every target can do without.
[[nodiscard]] std::vector<SmSpan> size_lanes(std::span<const Applicant> tenants,
                                             const Hardware& hardware);

}  // namespace infill
