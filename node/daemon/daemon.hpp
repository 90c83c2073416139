#pragma once

#include <functional>
#include <optional>
#include <string>

#include <infill/metrics_server.hpp>

#include "node/daemon/listener.hpp"

namespace infill::node {

struct DaemonOptions {
  std::filesystem::path socket;
  std::optional<gid_t> group{};  ///< The Unix group whose members may connect too.
  std::optional<Endpoint> metrics{};
  /// Whether `infill run` started the daemon, which then ends once it has had no tenant for a
  /// while.
  bool is_on_demand = false;
  /// This is called once the daemon serves, with the port of its metrics if it has one.
  std::function<void(std::optional<int>)> on_ready{};
};

/// Serves until the descriptor `stop` can be read, and then removes the socket.
/// @throws InputError when the metrics cannot be served.
void run_daemon(Listener listener, const DaemonOptions& options, int stop);

}  // namespace infill::node
