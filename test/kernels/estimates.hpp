#pragma once

#include "kernels/catalog.hpp"

namespace infill::test {

/// Returns an estimated profile of the workload on an H100. Footprints come from ptxas and from
/// Thrust's host code, and times from counts of bytes and instructions.
[[nodiscard]] Profile estimate_profile(const kernels::Builtin& builtin);

}  // namespace infill::test
