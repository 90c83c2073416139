#include "node/run/keeper.hpp"

#include <fcntl.h>
#include <poll.h>

#include <fmt/format.h>

#include "base/errors.hpp"
#include "node/protocol/system.hpp"

namespace infill::node {
namespace {

// A keeper without a daemon looks for one this often.
constexpr int attempt_interval_ms = 100;
// The lifeline is moved at least this high, out of the way of the numbers that scripts redirect.
constexpr int lowest_lifeline = 200;

// The keeper inherits these descriptors, in this order.
enum Inherited : std::uint8_t { hello_file = 3, lifeline_end, program, first_connection };

std::pair<Descriptor, Descriptor> make_pipe() {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) throw Error("pipe: " + system_message(errno));
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

}  // namespace

Descriptor make_lifeline(Environment& environment) {
  auto [reading, writing] = make_pipe();
  // Unlike the original, this copy stays open across `exec`.
  const int inherited = ::fcntl(writing.get(), F_DUPFD, lowest_lifeline);
  std::error_code ignored;
  const std::string link = fmt::format("/proc/self/fd/{}", inherited);
  environment[lifeline_variable] =
      fmt::format("{} {}", inherited, std::filesystem::read_symlink(link, ignored).string());
  return std::move(reading);
}

void start_keeper(const Hello& hello, const std::filesystem::path& socket,
                  const Descriptor& lifeline, const Descriptor& connection,
                  Environment environment) {
  const Descriptor file = memory_file();
  if (::write(file.get(), &hello, sizeof hello) != sizeof hello)
    throw Error("memory cannot be shared with the keeper: " + system_message(errno));
  // A pipe without a writer stands in for what is missing, and looks as if it had ended.
  const Descriptor ended = make_pipe().first;
  const Descriptor self = watch_process(::getpid());
  const auto or_ended = [&](const Descriptor& one) { return (one.is_open() ? one : ended).get(); };
  environment[socket_variable] = socket;
  start_detached({std::filesystem::read_symlink("/proc/self/exe"), "keeper"}, environment,
                 {file.get(), lifeline.get(), or_ended(self), or_ended(connection)});
}

void run_keeper(const std::filesystem::path& socket) {
  Hello hello;
  if (::pread(hello_file, &hello, sizeof hello, 0) != sizeof hello) return;
  hello.is_repeated = 1;
  Descriptor connection(first_connection);
  // A pipe's end is reported without being asked for. A negative descriptor is not watched.
  std::array<pollfd, 3> watched = {{{lifeline_end, 0, 0}, {program, POLLIN, 0}, {-1, POLLIN, 0}}};
  auto& [lifeline, root, daemon] = watched;
  while (lifeline.fd >= 0 || root.fd >= 0) {
    daemon.fd = connection.get();
    if (::poll(watched.data(), watched.size(), connection.is_open() ? -1 : attempt_interval_ms) ==
        0) {
      connection = connect_to(socket.c_str());
      send_packet(connection.get(), &hello, sizeof hello, lifeline_end);
    }
    if (lifeline.revents != 0) lifeline.fd = -1;
    if (root.revents != 0) root.fd = -1;
    if (daemon.revents == 0) continue;
    Notice notice;
    if (receive_packet(connection.get(), &notice, sizeof notice).state == Packet::State::closed)
      connection = Descriptor();
    if (notice.kind == Notice::Kind::replaced) return;
  }
}

}  // namespace infill::node
