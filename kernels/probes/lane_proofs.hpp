#pragma once

#include <string>

// A lane proof runs work through a scheduler on green contexts. It returns a description of what it
// saw, or throws `Error`. A card that fails a proof may hang, so run each in a process of its own.

namespace infill::probes {

/// Checks that two lanes keep to their own SMs, and that kernels on them match the CPU reference.
[[nodiscard]] std::string prove_kernel_lanes(int ordinal);

/// Checks that Thrust, cuBLAS and rebuilt graphs give the same results on a lane as alone.
[[nodiscard]] std::string prove_library_lanes(int ordinal);

}  // namespace infill::probes
