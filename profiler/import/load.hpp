#pragma once

#include <filesystem>
#include <functional>
#include <span>
#include <string>
#include <variant>

#include <infill/error.hpp>
#include <infill/profile.hpp>

#include "profiler/recording.hpp"

namespace infill {

using FileContent = std::variant<Recording, Profile>;

/// Reads a recording or a saved profile, recognised by its content.
/// @throws InputError that does not name the file.
[[nodiscard]] FileContent read_file(const std::filesystem::path& path,
                                    const LoadOptions& options = {});

/// Builds one profile from several files of one workload. Calls `inspect` with each file's path and
/// content.
/// @throws InputError
[[nodiscard]] Profile load_merged(
    std::span<const std::string> paths, const LoadOptions& options,
    const std::function<void(const std::string&, const FileContent&)>& inspect = {});

}  // namespace infill
