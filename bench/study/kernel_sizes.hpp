#pragma once

#include "bench/study/report.hpp"

// This file works out the threads saved, which docs/glossary.md defines.

namespace infill {

/// `KernelSizes` follows an elastic kernel from what it asks for to what it is granted. The points'
/// times are those of its best sweep.
struct KernelSizes {
  GeometryPoint asked;
  GeometryPoint resident;  ///< The part of `asked` that is on the card at once.
  GeometryPoint needed;
  /// What the `infill` policy plans for it, beside a neighbour that leaves it room.
  GeometryPoint granted;
  /// Whether `needed` is from an exhaustive sweep. If not, it is from the packer's own.
  bool is_exhaustive = false;
  double slowdown = 1;  ///< The time alone at `granted`, as a multiple of that at `asked`.
  std::optional<double> threads_saved_share{};  ///< This is nullopt if the kernel wastes nothing.
};

/// Returns the kernel's sizes, or nullopt if it has no sweep of geometries.
[[nodiscard]] std::optional<KernelSizes> kernel_sizes(const KernelProfile& kernel,
                                                      const GpuSpec& gpu);

/// Returns the tenants whose kernels a report lists: one for each workload that the scenario names,
/// if it asks for a sweep.
[[nodiscard]] std::vector<const TenantSpec*> swept_tenants(const Scenario& scenario);

/// Returns the mean of the threads saved, over those tenants' kernels that waste any.
[[nodiscard]] std::optional<Mean> threads_saved(const Scenario& scenario);

}  // namespace infill
