#pragma once

#include <filesystem>
#include <string_view>

#include "bench/scenario/scenario.hpp"

namespace infill {

/// Parses a scenario's TOML (see docs/scenarios.md). Paths in the text are relative to `folder`.
/// @throws InputError, whose message begins with the line number and does not name the file.
[[nodiscard]] Scenario parse_scenario(std::string_view text, const std::filesystem::path& folder);

}  // namespace infill
