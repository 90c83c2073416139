#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/input/csv.hpp"
#include "profiler/recording.hpp"

// Declares a reader for each kind of CSV table, and the column heading by which that kind is
// recognised. All the readers throw `InputError`.

namespace infill {

inline constexpr std::string_view nsys_heading = "GrdX";
/// Reads the output of `nsys stats --report cuda_gpu_trace --format csv`.
void read_nsys_csv(CsvReader& table, Recording& recording);

inline constexpr std::string_view ncu_heading = "Kernel Name";
/// Reads the raw page or the details page that `ncu --csv` writes.
void read_ncu_csv(CsvReader& table, Recording& recording);

inline constexpr std::string_view sweep_heading = "dynamic_shared";
/// Reads a sweep: kernels' times on several numbers of SMs, as docs/profiling.md describes.
void read_sweep_csv(CsvReader& table, Recording& recording);

/// One row of a sweep. `network` is the neural network in its optional column "model".
struct SweptKernel {
  std::string network;
  KernelProfile kernel;
};

/// Returns a sweep's rows one by one, without merging those of the same kernel.
[[nodiscard]] std::vector<SweptKernel> read_sweep(CsvReader& table);

}  // namespace infill
