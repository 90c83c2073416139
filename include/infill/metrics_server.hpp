#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include <infill/metrics.hpp>

namespace infill {

struct Endpoint {
  /// There is no authentication and no TLS, so other machines cannot reach it unless this is
  /// changed.
  std::string address = "127.0.0.1";
  int port = 9464;  ///< 0 takes any free one.
};

/// Serves /metrics for Prometheus, and /health, which answers 503 unless every GPU's health is
/// good.
class MetricsServer {
 public:
  /// Returns a snapshot of each scheduler. It is called on the server's threads.
  using Source = std::function<std::vector<Snapshot>()>;

  /// @throws InputError when it cannot listen there.
  explicit MetricsServer(Source source, const Endpoint& endpoint = {});
  MetricsServer(const MetricsServer&) = delete;
  MetricsServer& operator=(const MetricsServer&) = delete;
  ~MetricsServer();

  [[nodiscard]] int port() const noexcept;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace infill
