#pragma once

#include <functional>
#include <string>
#include <string_view>

#include <infill/metrics_server.hpp>

struct MHD_Daemon;

namespace infill {

struct HttpReply {
  static constexpr unsigned not_found = 404;
  static constexpr unsigned unavailable = 503;

  unsigned status = 200;
  std::string text{};
  const char* content_type = "text/plain; charset=utf-8";

  /// Returns a reply in Prometheus's text format.
  [[nodiscard]] static HttpReply of_metrics(std::string metrics) {
    return {.text = std::move(metrics), .content_type = "text/plain; version=0.0.4; charset=utf-8"};
  }
};

/// Answers GET and HEAD requests on a thread of its own. That thread watches all the connections
/// with epoll, so a slow client delays no other.
class HttpServer {
 public:
  /// A function that returns the page at a path. If it throws, the reply is 500.
  using Pages = std::function<HttpReply(std::string_view path)>;

  /// @throws InputError when the server cannot listen at `endpoint`.
  HttpServer(Pages pages, const Endpoint& endpoint);
  HttpServer(const HttpServer&) = delete;
  HttpServer& operator=(const HttpServer&) = delete;
  ~HttpServer();

  [[nodiscard]] int port() const noexcept { return port_; }

 private:
  Pages pages_;
  MHD_Daemon* server_;
  int port_ = 0;
};

}  // namespace infill
