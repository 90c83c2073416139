#pragma once

#include <sys/types.h>

#include <filesystem>
#include <optional>

#include "base/process/descriptor.hpp"

namespace infill::node {

/// A `Listener` is the daemon's socket, and the lock that makes it the only daemon at that path.
struct Listener {
  Descriptor socket;
  Descriptor lock;
};

/// Listens at `path`, in place of any socket that a dead daemon left there. Only this user may
/// connect, and the members of `group` if one is given. Returns nullopt if another daemon has the
/// path.
/// @throws InputError
[[nodiscard]] std::optional<Listener> listen_at(const std::filesystem::path& path,
                                                std::optional<gid_t> group = {});

/// Returns the id of the Unix group with this name or number.
/// @throws InputError
[[nodiscard]] gid_t find_group(const std::string& name);

/// `Credentials` says who is at the other end of a connection, according to the kernel.
struct Credentials {
  pid_t pid = 0;  ///< This is 0 for a process outside our PID namespace.
  uid_t user = 0;
  bool is_admitted = false;
};

/// Admits this process's own user, root, and the members of `group`.
[[nodiscard]] Credentials credentials_of(int socket, std::optional<gid_t> group);

}  // namespace infill::node
