#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "base/output/output_rule.hpp"
#include "planner/plan.hpp"

namespace infill {

/// Checks, before the planning, that `export_plan` would be allowed to write into `folder`.
/// @throws InputError
void check_export_folder(const std::filesystem::path& folder, const OutputRule& rule);

/// Writes the Kubernetes files for a placement into `folder`, and returns their names.
///
/// `kubectl apply` takes the whole folder, so nothing of an older plan may stay: an earlier export
/// is replaced. A folder that holds anything else, or a file that was edited, needs --force.
/// @throws InputError, and then leaves the folder as it was.
std::vector<std::string> export_plan(const Plan& plan, const Mode& mode, const Placement& placement,
                                     const std::filesystem::path& folder, const OutputRule& rule);

}  // namespace infill
