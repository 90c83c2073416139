#pragma once

#include <vector>

#include "base/output/output_folder.hpp"
#include "planner/plan.hpp"

namespace infill {

/// Returns the files that carry out a placement on Kubernetes: the pods, and the configuration of
/// NVIDIA's device plugin and of MIG. The `infill` mode also gets tenant files and profiles.
[[nodiscard]] std::vector<FolderEntry> kubernetes_files(const Plan& plan, const Mode& mode,
                                                        const Placement& placement);

}  // namespace infill
