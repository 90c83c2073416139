#include "node/daemon/daemon.hpp"

#include <charconv>

#include <fmt/format.h>

#include "base/errors.hpp"
#include "base/process/signals.hpp"
#include "base/text.hpp"
#include "cli/commands/commands.hpp"
#include "node/protocol/system.hpp"
#include "node/run/paths.hpp"
#include "node/run/requests.hpp"

namespace infill::cli {
namespace {

// Parses "9465", "0.0.0.0:9465" or "[::]:9465".
Endpoint parse_endpoint(const std::string& text) {
  Endpoint endpoint;
  const std::size_t colon = text.rfind(':');
  if (colon != std::string::npos) {
    const bool has_brackets = text.starts_with('[') && text[colon - 1] == ']';
    endpoint.address = has_brackets ? text.substr(1, colon - 2) : text.substr(0, colon);
  }
  const char* const end = text.data() + text.size();
  const auto [rest, error] = std::from_chars(
      text.data() + (colon != std::string::npos ? colon + 1 : 0), end, endpoint.port);
  if (error != std::errc() || rest != end || endpoint.address.empty())
    throw InputError(
        "--metrics: give a port like 9465, or an address and a port like 0.0.0.0:9465");
  return endpoint;
}

node::Listener open_listener(const node::DaemonOptions& settings) {
  if (settings.is_on_demand)
    return {Descriptor(node::inherited_socket), Descriptor(node::inherited_lock)};
  if (auto listener = node::listen_at(settings.socket, settings.group)) return std::move(*listener);
  const pid_t other = node::credentials_of(node::connect_to(settings.socket.c_str()).get(), {}).pid;
  throw InputError(fmt::format(
      "{}: a daemon is running there already{}. Stop it first, and its "
      "tenants will join this one",
      printable(settings.socket.string()), other > 0 ? fmt::format(", as process {}", other) : ""));
}

}  // namespace

int daemon_command(const Options& options) {
  node::DaemonOptions settings{.socket = node::socket_path(), .is_on_demand = options.on_demand};
  if (options.group)
    settings.group = with_context("--group", [&] { return node::find_group(*options.group); });
  if (options.metrics) settings.metrics = parse_endpoint(*options.metrics);
  settings.on_ready = [&](std::optional<int> port) {
    fmt::print(stderr, "infill: the daemon is listening at {}{}\n",
               printable(settings.socket.string()),
               port ? fmt::format(", and serves /metrics on port {}", *port) : "");
  };
  const int stop = descriptor_for_stop_signals();
  node::run_daemon(open_listener(settings), settings, stop);
  return 0;
}

}  // namespace infill::cli
