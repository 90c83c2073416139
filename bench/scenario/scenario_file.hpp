#pragma once

#include <filesystem>
#include <string_view>

#include "bench/scenario/scenario.hpp"

namespace infill {

/// Parses a scenario's TOML. The files that it names are relative to `folder`.
/// @throws InputError that begins with the line, and does not name the file.
[[nodiscard]] Scenario parse_scenario(std::string_view text, const std::filesystem::path& folder);

}  // namespace infill
