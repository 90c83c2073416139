#pragma once

#include "kernels/catalog.hpp"

namespace infill::test {

/// For an H100. Footprints come from ptxas and from Thrust's host code, and times from counts.
[[nodiscard]] Profile estimate_profile(const kernels::Builtin& builtin);

}  // namespace infill::test
