#pragma once

#include <string>
#include <vector>

#include <infill/gpu.hpp>

// All that the commands ask of CUDA. machine_cuda.cpp or machine_no_cuda.cpp implements it.

namespace infill {

struct Diagnosis {
  struct Check {
    std::string name;
    bool ok = false;
    std::string detail{};  ///< What was found, or why not and what to do.
  };

  std::vector<Check> checks;
  std::vector<GpuSpec> gpus;
  bool can_run = false;    ///< It can run infill's own kernels.
  bool can_serve = false;  ///< It can run the runtime library, with a program's kernels.
  bool can_record = false;
};

/// Tries one GPU. Green lanes are tried in subprocesses that get `limit` each, and what comes of
/// that is saved for the schedulers of this user.
[[nodiscard]] Diagnosis diagnose(int ordinal, Duration limit);

/// What such a subprocess does. `proof` is "kernels" or "libraries".
/// @throws Error
[[nodiscard]] std::string prove_lanes(int ordinal, const std::string& proof);

/// By ordinal, and never empty.
/// @throws NoGpuError
[[nodiscard]] std::vector<GpuSpec> visible_gpus();

struct Card {
  int ordinal = 0;
  GpuSpec gpu;
  std::string uuid;
  std::string cuda;             ///< "CUDA 13.0"
  std::string no_time_slicing;  ///< Why processes would not take turns on it; empty if they would.
};

/// @throws NoGpuError
[[nodiscard]] Card find_card(int ordinal);

/// The paths of the libraries that record a program from inside it.
struct RecorderLibraries {
  std::string injection;
  std::string cupti;
};

/// @throws NoGpuError when one is missing.
[[nodiscard]] RecorderLibraries recorder_libraries();

}  // namespace infill
