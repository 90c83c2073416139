#pragma once

#include "kernels/catalog.hpp"

// These functions translate between a tenant's `workload` and the code that it names.

namespace infill {

inline constexpr std::string_view builtin_prefix = "builtin:";

/// Returns the path of the library in "PATH.so" or "PATH.so:SIZE", or an empty path for any other
/// workload.
[[nodiscard]] std::filesystem::path library_in(std::string_view workload);

/// Returns whether the workload is built in or a library, and so holds code that a card can run.
[[nodiscard]] bool has_code(std::string_view workload);

/// Returns the code that the workload names, or null if it has none. This loads a library.
/// @throws InputError
[[nodiscard]] const kernels::Recipe* recipe_of(const std::string& workload);

/// Returns the text that names the recipe as a workload.
[[nodiscard]] std::string workload_of(const kernels::Recipe& recipe);

}  // namespace infill
