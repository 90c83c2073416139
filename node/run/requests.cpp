#include "node/run/requests.hpp"

#include <thread>

#include <fmt/format.h>

#include "base/errors.hpp"
#include "base/text.hpp"
#include "node/daemon/listener.hpp"
#include "node/protocol/system.hpp"
#include "node/run/paths.hpp"

namespace infill::node {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

// A daemon answers at once, unless it is stopped or is still waiting for NVML to start.
// A program without a guarantee loses nothing by starting without the answer.
constexpr Duration long_wait = 5s;
constexpr Duration short_wait = 2s;

struct Answer {
  Notice notice;
  Descriptor file;
};

// Returns a connection to the daemon, which is not open if there is no daemon.
Descriptor connect_or_refuse(const fs::path& socket) {
  Descriptor connection = connect_to(socket.c_str());
  if (!connection.is_open() && errno == EACCES) {
    throw InputError(
        fmt::format("{}: you may not use this socket. The daemon admits only its own "
                    "user and the members of its --group",
                    printable(socket.string())));
  }
  return connection;
}

// Returns the daemon's answer, or nullopt if it has hung up.
std::optional<Answer> exchange(const Descriptor& connection, const Hello& hello,
                               const fs::path& socket, int file = -1) {
  send_packet(connection.get(), &hello, sizeof hello, file);
  const bool is_needed = hello.kind == Hello::Kind::status || hello.terms.guarantee > 0;
  if (!await_input(connection.get(), -1, is_needed ? long_wait : short_wait)) {
    throw NoDaemonError(fmt::format("{}: the daemon does not answer. See whether it is stopped",
                                    printable(socket.string())));
  }
  Answer answer;
  Packet packet = receive_packet(connection.get(), &answer.notice, sizeof answer.notice);
  if (packet.state != Packet::State::read) return std::nullopt;
  answer.notice.text.back() = '\0';
  answer.file = std::move(packet.descriptor);
  if (answer.notice.kind == Notice::Kind::refused)
    throw InputError(printable(answer.notice.text.data(), answer.notice.text.size()));
  return answer;
}

// Starts a daemon, unless another process is doing so. The socket listens before this returns.
void start_daemon(const fs::path& socket, Environment environment) {
  if (socket.parent_path() == system_folder)
    throw NoDaemonError(socket.string() + ": the system's daemon is not running");
  std::optional<Listener> listener;
  try {
    listener = listen_at(socket);
  } catch (const InputError& error) {
    throw NoDaemonError(error.what());
  }
  if (!listener) return;
  environment[socket_variable] = socket;
  start_detached({fs::read_symlink("/proc/self/exe"), "daemon", "--on-demand"}, environment,
                 {listener->socket.get(), listener->lock.get()});
}

}  // namespace

Admission admit(const Hello& hello, const Descriptor& lifeline, const fs::path& socket,
                const Environment& environment) {
  // A daemon may end just as it is reached, or be about to listen, so there are several attempts.
  for (Duration pause = 1ms; pause < 2s; pause *= 2) {
    Descriptor connection = connect_or_refuse(socket);
    if (!connection.is_open()) {
      start_daemon(socket, environment);
      connection = connect_or_refuse(socket);
    }
    const auto answer =
        connection.is_open() ? exchange(connection, hello, socket, lifeline.get()) : std::nullopt;
    if (answer) return {answer->notice.text.data(), std::move(connection)};
    std::this_thread::sleep_for(pause);
  }
  throw NoDaemonError(printable(socket.string()) +
                      ": no daemon stays up there. To see why, run `infill daemon`");
}

Json ask_status(const fs::path& socket) {
  const Descriptor connection = connect_or_refuse(socket);
  const auto answer = connection.is_open() ? exchange(connection, {}, socket) : std::nullopt;
  if (!answer) {
    throw NoDaemonError(
        fmt::format("{}: no daemon is running there. `infill run` starts one, and "
                    "{} names another socket",
                    printable(socket.string()), socket_variable));
  }
  std::string text(
      static_cast<std::size_t>(std::max<off_t>(::lseek(answer->file.get(), 0, SEEK_END), 0)), '\0');
  if (::pread(answer->file.get(), text.data(), text.size(), 0) != std::ssize(text))
    throw Error("the daemon's status cannot be read: " + system_message(errno));
  return Json::parse(text);
}

}  // namespace infill::node
