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

struct Admission {
  std::string name;  ///< The name that the daemon gave the tenant.
  Descriptor connection;
};

/// Asks the daemon to admit the tenant, which then lasts while this process lives or `lifeline` is
/// open. If there is no daemon, one is started with `environment`.
/// @throws NoDaemonError, or InputError if the daemon refuses.
[[nodiscard]] Admission admit(const Hello& hello, const Descriptor& lifeline,
                              const std::filesystem::path& socket, const Environment& environment);

/// Returns what `encode` makes of the daemon's status.
/// @throws NoDaemonError, or InputError if the daemon refuses.
[[nodiscard]] Json ask_status(const std::filesystem::path& socket);

}  // namespace infill::node
