#pragma once

#include <filesystem>

namespace infill::node {

/// A system's daemon listens in this folder, which systemd or Kubernetes makes for it.
inline constexpr const char* system_folder = "/run/infill";

/// Returns /tmp/infill-UID, and makes it if it is missing. Programs load code from there.
/// @throws InputError if anyone else could write to it.
[[nodiscard]] std::filesystem::path user_folder();

/// Returns the absolute path of the daemon's socket: INFILL_SOCKET, or else daemon.sock in
/// `system_folder` if that exists, or else in `user_folder`.
/// @throws InputError
[[nodiscard]] std::filesystem::path socket_path();

}  // namespace infill::node
