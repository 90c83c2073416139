#pragma once

#include "bench/scenario/scenario.hpp"
#include "kernels/launch/workload.hpp"

namespace infill {

/// Returns the profile of `tenant`'s workload, with the times that its kernels take on this card.
/// The times come from CUPTI, or else from the host's clock, with a warning.
///
/// If the scenario asks for a sweep, each kernel also gets a scaling curve, where green contexts
/// are allowed and safe. An elastic kernel is swept over blocks and threads too. What is not
/// measured is kept from the tenant's own profile. The device's primary context must be current.
[[nodiscard]] Profile time_on_card(const kernels::Workload& workload, const TenantSpec& tenant,
                                   int ordinal, const Scenario& scenario);

}  // namespace infill
