#pragma once

#include <filesystem>
#include <string>

#include <infill/error.hpp>

#include "base/json.hpp"
#include "base/process/descriptor.hpp"
#include "base/process/subprocess.hpp"
#include "node/protocol/messages.hpp"

// What the commands ask of the daemon.

namespace infill::node {

/// Thrown when no daemon answers.
class NoDaemonError : public InputError {
 public:
  using InputError::InputError;
};

/// The descriptors on which a daemon that `infill run` starts finds its `Listener`.
inline constexpr int inherited_socket = 3;
inline constexpr int inherited_lock = 4;

/// Has the daemon admit the tenant, and returns the name that it gave it. If there is no daemon,
/// one is started with `environment`. The tenant lasts at least as long as this process.
/// @throws NoDaemonError, or InputError if the daemon refuses.
[[nodiscard]] std::string admit(const Hello& hello, const std::filesystem::path& socket,
                                const Environment& environment);

/// Returns what `encode` makes of the daemon's status.
/// @throws NoDaemonError, or InputError if the daemon refuses.
[[nodiscard]] Json ask_status(const std::filesystem::path& socket);

}  // namespace infill::node
