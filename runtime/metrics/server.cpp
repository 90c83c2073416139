#include <infill/metrics_server.hpp>

#include <atomic>
#include <csignal>
#include <thread>

#include <fmt/format.h>
#include <httplib.h>
#include <unistd.h>

#include "base/text.hpp"

namespace infill {
namespace {

// httplib's constructor makes the whole process ignore SIGPIPE, which is not a library's to decide.
// The server's own threads block it instead.
std::unique_ptr<httplib::Server> make_server() {
  struct sigaction previous{};
  ::sigaction(SIGPIPE, nullptr, &previous);
  auto server = std::make_unique<httplib::Server>();
  ::sigaction(SIGPIPE, &previous, nullptr);

  server->new_task_queue = [] { return new httplib::ThreadPool(2); };
  server->set_keep_alive_max_count(1);
  server->set_keep_alive_timeout(1);
  server->set_payload_max_length(0);
  // These options replace httplib's default, SO_REUSEPORT, under which two servers would share a
  // port unnoticed.
  server->set_socket_options([](socket_t socket) {
    const int yes = 1;
    ::setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
  });
  return server;
}

void block_broken_pipes() {
  sigset_t signals;
  ::sigemptyset(&signals);
  ::sigaddset(&signals, SIGPIPE);
  ::pthread_sigmask(SIG_BLOCK, &signals, nullptr);
}

void answer_health(const std::vector<Snapshot>& snapshots, httplib::Response& response) {
  std::string text;
  for (const Snapshot& snapshot : snapshots) {
    const auto& [state, cause] = snapshot.health;
    text += fmt::format("GPU {}: {}{}{}\n", snapshot.gpu, to_string(state),
                        cause.empty() ? "" : ": ", cause);
    if (state != Health::State::good) response.status = 503;
  }
  response.set_content(text, "text/plain; charset=utf-8");
}

}  // namespace

struct MetricsServer::State {
  Source source;
  std::unique_ptr<httplib::Server> server = make_server();
  pid_t process = ::getpid();
  int port = 0;
  std::atomic<bool> has_ended = false;
  std::thread thread;
};

MetricsServer::MetricsServer(Source source, const Endpoint& endpoint)
    : state_(std::make_unique<State>()) {
  if (!source) throw InputError("the metrics' source is empty");
  State& state = *state_;
  state.source = std::move(source);
  state.server->Get("/metrics", [&state](const auto& /*request*/, httplib::Response& response) {
    response.set_content(to_prometheus(state.source()), "text/plain; version=0.0.4; charset=utf-8");
  });
  state.server->Get("/health", [&state](const auto& /*request*/, httplib::Response& response) {
    answer_health(state.source(), response);
  });

  const auto& [address, port] = endpoint;
  if (!address.empty() && port == 0) {
    state.port = state.server->bind_to_any_port(address);
  } else if (!address.empty() && port > 0 && port <= 65535) {
    state.port = state.server->bind_to_port(address, port) ? port : 0;
  }
  if (state.port <= 0) {
    throw InputError(fmt::format(
        "metrics cannot be served at \"{}\", port {}. Choose an address of this machine and a free "
        "port, or 0 for any",
        printable(address), port));
  }
  state.thread = std::thread([&state] {
    block_broken_pipes();
    state.server->listen_after_bind();
    state.has_ended = true;
  });
  // Wait until the server runs, because httplib would ignore a `stop` that came earlier.
  while (!state.server->is_running() && !state.has_ended) std::this_thread::yield();
}

MetricsServer::~MetricsServer() {
  // A forked child has no thread to join, and shares the socket that its parent still serves on.
  if (state_->process != ::getpid()) {
    std::ignore = state_.release();
    return;
  }
  state_->server->stop();
  state_->thread.join();
}

int MetricsServer::port() const noexcept { return state_->port; }

}  // namespace infill
