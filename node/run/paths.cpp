#include "node/run/paths.hpp"

#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <fmt/format.h>

#include "base/errors.hpp"
#include "base/text.hpp"
#include "node/protocol/terms.hpp"

namespace infill::node {

// TMPDIR is not used, since it often differs between jobs that must find one daemon. Nor is
// XDG_RUNTIME_DIR, which is removed at logout while programs run on.
std::filesystem::path user_folder() {
  std::string path = fmt::format("/tmp/infill-{}", ::geteuid());
  if (::mkdir(path.c_str(), 0700) == 0) {
    // A program that changes its user must still be able to load the proxy, and warn.
    ::chmod(path.c_str(), 0711);
  } else if (errno != EEXIST) {
    throw InputError(fmt::format("{}: cannot be made: {}. infill needs a /tmp that it may write to",
                                 path, system_message(errno)));
  }
  struct stat found{};
  if (::lstat(path.c_str(), &found) != 0 || !S_ISDIR(found.st_mode) ||
      found.st_uid != ::geteuid() || (found.st_mode & (S_IWGRP | S_IWOTH)) != 0)
    throw InputError(path + ": it is not a folder that only you can write to. Remove it");
  return path;
}

std::filesystem::path socket_path() {
  std::filesystem::path path = variable(socket_variable);
  if (std::error_code ignored; path.empty())
    path = (std::filesystem::is_directory(system_folder, ignored) ? system_folder : user_folder()) /
           "daemon.sock";
  path = absolute(path).lexically_normal();
  if (constexpr std::size_t most = sizeof(sockaddr_un::sun_path) - 1; path.native().size() > most) {
    throw InputError(
        fmt::format("{}: {}: a socket's path may have at most {} bytes. Choose a shorter one",
                    socket_variable, printable(path.string()), most));
  }
  return path;
}

}  // namespace infill::node
