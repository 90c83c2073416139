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

struct Export {
  std::vector<std::string> files{};
  std::vector<std::string> warnings{};
};

/// Writes the Kubernetes files for one mode of a plan into `folder`.
///
/// A file of an older plan could be applied by mistake, so none may stay: an earlier export
/// is replaced. A folder that holds anything else, or a file that was edited, needs --force.
/// @throws InputError, also if the mode fails or was ruled out. The folder then stays as it was.
Export export_plan(const Plan& plan, const Mode& mode, const PlanOptions& options,
                   const std::filesystem::path& folder, const OutputRule& rule);

}  // namespace infill
