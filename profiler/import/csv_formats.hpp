#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/input/csv.hpp"
#include "profiler/recording.hpp"

// The tables that infill reads, each with the heading by which it is recognised. All throw
// `InputError`.

namespace infill {

/// From `nsys stats --report cuda_gpu_trace --format csv`.
inline constexpr std::string_view nsys_heading = "GrdX";
void read_nsys_csv(CsvReader& table, Recording& recording);

/// From `ncu --csv`, with its raw page or its details page.
inline constexpr std::string_view ncu_heading = "Kernel Name";
void read_ncu_csv(CsvReader& table, Recording& recording);

/// Kernels' times on several numbers of SMs, as docs/profiling.md describes.
inline constexpr std::string_view sweep_heading = "dynamic_shared";
void read_sweep_csv(CsvReader& table, Recording& recording);

struct SweptKernel {
  std::string network;
  KernelProfile kernel;
};

/// The same table row by row, with no two rows merged.
[[nodiscard]] std::vector<SweptKernel> read_sweep(CsvReader& table);

}  // namespace infill
