#pragma once

#include <string>
#include <vector>

#include <infill/gpu.hpp>

// These functions tell the commands about this machine's GPUs and CUDA libraries. machine_cuda.cpp
// implements them, or machine_no_cuda.cpp in a build without a toolkit.

namespace infill {

/// A `Diagnosis` holds the findings of `infill doctor`.
struct Diagnosis {
  struct Check {
    std::string name;
    bool ok = false;
    std::string detail{};  ///< What the check found, or why it failed and what to do.
  };

  std::vector<Check> checks;
  std::vector<GpuSpec> gpus;
  bool can_run = false;    ///< Whether infill's own kernels can run.
  bool can_serve = false;  ///< Whether the runtime library can run a program's kernels.
  bool can_record = false;
};

/// Checks what works on one GPU. Narrow lanes are tried in subprocesses, each with the time limit
/// `limit`. The resulting lane proof is saved for this user's schedulers.
[[nodiscard]] Diagnosis diagnose(int ordinal, Duration limit);

/// Runs one part of the lane proof, in the subprocess that `diagnose` starts, and returns what it
/// found. `proof` is "kernels" or "libraries".
/// @throws Error
[[nodiscard]] std::string prove_lanes(int ordinal, const std::string& proof);

/// Returns the visible GPUs in the order of their ordinals. The list is never empty.
/// @throws NoGpuError
[[nodiscard]] std::vector<GpuSpec> visible_gpus();

struct Card {
  int ordinal = 0;
  GpuSpec gpu;
  std::string uuid;
  /// The driver's CUDA version, such as "CUDA 13.0".
  std::string cuda;
  /// Why processes would not take turns on this card, or empty if they would.
  std::string no_time_slicing;
};

/// @throws NoGpuError
[[nodiscard]] Card find_card(int ordinal);

/// Holds the paths of the libraries that `infill record` loads into a program.
struct RecorderLibraries {
  std::string injection;
  std::string cupti;
};

/// @throws NoGpuError when either library is missing.
[[nodiscard]] RecorderLibraries recorder_libraries();

}  // namespace infill
