#pragma once

#include <string_view>
#include <vector>

#include "base/output/output_folder.hpp"
#include "planner/plan.hpp"

namespace infill {

/// The names of exported profiles begin with this.
inline constexpr std::string_view exported_profile_prefix = "profile-";

/// Returns the files that carry out a placement on Kubernetes: pods, and the configuration of
/// NVIDIA's device plugin and of MIG; for infill's own mode, also tenant files and profiles.
[[nodiscard]] std::vector<FolderEntry> kubernetes_files(const Plan& plan, const Mode& mode,
                                                        const Placement& placement);

}  // namespace infill
