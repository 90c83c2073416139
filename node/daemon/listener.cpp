#include "node/daemon/listener.hpp"

#include <fcntl.h>
#include <grp.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <algorithm>
#include <charconv>
#include <vector>

#include <fmt/format.h>

#include "base/errors.hpp"
#include "base/text.hpp"

namespace infill::node {
namespace {

std::vector<gid_t> groups_of_peer(int socket) {
  socklen_t size = 0;
  gid_t none = 0;
  ::getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, &none,
               &size);  // This fails, but sets the size.
  std::vector<gid_t> groups(size / sizeof(gid_t));
  if (::getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, groups.data(), &size) != 0) groups.clear();
  return groups;
}

}  // namespace

std::optional<Listener> listen_at(const std::filesystem::path& path, std::optional<gid_t> group) {
  const auto check = [&](bool has_worked) {
    if (has_worked) return;
    throw InputError(
        fmt::format("{}: the daemon cannot listen there: {}. Set INFILL_SOCKET to a "
                    "path in a folder that you may write to",
                    printable(path.string()), system_message(errno)));
  };
  std::error_code ignored;
  if (const auto status = symlink_status(path, ignored); exists(status) && !is_socket(status)) {
    throw InputError(printable(path.string()) +
                     ": it exists, and is no socket. Set INFILL_SOCKET to another path");
  }
  create_directories(path.parent_path(), ignored);
  Listener listener{Descriptor(::socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)),
                    Descriptor(::open((path.string() + ".lock").c_str(),
                                      O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600))};
  const int socket = listener.socket.get();
  if (socket < 0) throw Error("socket: " + system_message(errno));
  check(listener.lock.is_open());
  if (::flock(listener.lock.get(), LOCK_EX | LOCK_NB) != 0) {
    check(errno == EWOULDBLOCK);
    return std::nullopt;
  }
  ::unlink(path.c_str());
  sockaddr_un address{.sun_family = AF_UNIX};
  path.native().copy(std::data(address.sun_path), sizeof address.sun_path - 1);
  check(::bind(socket, reinterpret_cast<sockaddr*>(&address), sizeof address) == 0);
  // No one can connect before `listen`, so the permissions are set in time.
  if (group && ::chown(path.c_str(), static_cast<uid_t>(-1), *group) != 0) {
    throw InputError(
        fmt::format("{}: it cannot be given to group {}: {}. Run the daemon as a "
                    "member of that group",
                    printable(path.string()), *group, system_message(errno)));
  }
  check(::chmod(path.c_str(), group ? 0660 : 0600) == 0);
  check(::listen(socket, SOMAXCONN) == 0);
  return listener;
}

gid_t find_group(const std::string& name) {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): no other thread looks up groups.
  if (const struct group* const found = ::getgrnam(name.c_str())) return found->gr_gid;
  gid_t number = 0;
  const char* const end = name.data() + name.size();
  if (const auto [rest, error] = std::from_chars(name.data(), end, number);
      error != std::errc() || rest != end)
    throw InputError(fmt::format(
        "this machine has no group \"{}\". Give a Unix group's name or number", printable(name)));
  return number;
}

Credentials credentials_of(int socket, std::optional<gid_t> group) {
  ucred peer{};
  socklen_t size = sizeof peer;
  if (::getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) return {};
  const bool is_member =
      group && (peer.gid == *group || std::ranges::count(groups_of_peer(socket), *group) > 0);
  return {peer.pid, peer.uid, peer.uid == ::geteuid() || peer.uid == 0 || is_member};
}

}  // namespace infill::node
