#pragma once

#include <filesystem>

#include "base/process/subprocess.hpp"
#include "node/protocol/messages.hpp"

namespace infill::node {

/// Changes `environment` so that a program which starts with it, and all its descendants, reach the
/// driver through the proxy as the tenant that `terms` describes.
/// @throws NoGpuError if this machine has no driver or this build no proxy, or InputError.
void preload_proxy(Environment& environment, const Terms& terms,
                   const std::filesystem::path& socket);

/// Removes from `environment` all that `preload_proxy` added for an outer `infill run`.
void remove_proxy(Environment& environment);

/// Names the first visible GPU in `hello`. This starts the driver.
/// @throws NoGpuError
void name_first_gpu(Hello& hello);

}  // namespace infill::node
