#include <infill/metrics_server.hpp>

#include <unistd.h>

#include <tuple>

#include <fmt/format.h>

#include "runtime/metrics/http_server.hpp"

namespace infill {
namespace {

HttpReply health_reply(const std::vector<Snapshot>& snapshots) {
  HttpReply reply;
  for (const Snapshot& snapshot : snapshots) {
    const auto& [state, cause] = snapshot.health;
    const std::string device = snapshot.is_on_cpu ? "CPU" : fmt::format("GPU {}", snapshot.gpu);
    reply.text +=
        fmt::format("{}: {}{}{}\n", device, to_string(state), cause.empty() ? "" : ": ", cause);
    if (state != Health::State::good) reply.status = HttpReply::unavailable;
  }
  return reply;
}

}  // namespace

struct MetricsServer::State {
  State(Source source, const Endpoint& endpoint)
      : server(
            [source = std::move(source)](std::string_view path) -> HttpReply {
              if (path == "/health") return health_reply(source());
              if (path == "/metrics") return HttpReply::of_metrics(to_prometheus(source()));
              return {HttpReply::not_found};
            },
            endpoint) {}

  HttpServer server;
  pid_t process = ::getpid();
};

MetricsServer::MetricsServer(Source source, const Endpoint& endpoint) {
  if (!source) throw InputError("the metrics' source is empty");
  state_ = std::make_unique<State>(std::move(source), endpoint);
}

MetricsServer::~MetricsServer() {
  // A forked child has no thread to join, and shares the socket that its parent still serves on.
  if (state_->process != ::getpid()) std::ignore = state_.release();
}

int MetricsServer::port() const noexcept { return state_->server.port(); }

}  // namespace infill
