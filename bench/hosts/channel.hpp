#pragma once

#include <optional>
#include <string>

#include <nlohmann/json.hpp>

#include <infill/error.hpp>

namespace infill {

/// Lines of JSON over a socket, which it owns. Members throw `ClosedError` once the other end has
/// gone.
class Channel {
 public:
  explicit Channel(int socket) noexcept : socket_(socket) {}
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;
  ~Channel() { close(); }

  void send(const nlohmann::json& message);
  [[nodiscard]] std::optional<nlohmann::json> poll();
  [[nodiscard]] nlohmann::json receive();
  void close() noexcept;

 private:
  void read_some();
  void wait(short events) const;

  int socket_;
  std::string inbox_;
};

}  // namespace infill
