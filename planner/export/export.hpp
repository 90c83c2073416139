#pragma once

#include <filesystem>

#include "planner/plan.hpp"

namespace infill {

/// @throws InputError unless the folder is empty or missing. An older plan's files would mislead.
void require_empty_folder(const std::filesystem::path& folder);

/// Writes what the mode needs on Kubernetes into the folder, and returns the files' names.
/// @throws InputError
std::vector<std::string> export_plan(const Plan& plan, const Mode& mode, const Placement& placement,
                                     const std::filesystem::path& folder);

}  // namespace infill
