#pragma once

#include "bench/scenario/scenario.hpp"

namespace infill {

/// Draws the scenario's `mix_count` random mixes, by its seed. Each has two to six tenants, from
/// its own and its `extras` and, with `every_size`, from their other sizes. The tenants that this
/// needs are appended to the scenario's, so call it before `load_workloads`.
/// @throws InputError if there are not two to draw from.
void draw_mixes(Scenario& scenario, bool every_size);

}  // namespace infill
