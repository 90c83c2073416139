#pragma once

#include <optional>
#include <string>

#include <nlohmann/json.hpp>

#include <infill/error.hpp>

namespace infill {

/// A `Channel` owns a socket, and sends and receives one JSON object a line over it. Its members
/// throw `ClosedError` once the other end has closed.
class Channel {
 public:
  explicit Channel(int socket) noexcept : socket_(socket) {}
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;
  ~Channel() { close(); }

  void send(const nlohmann::json& message);
  /// Returns the next message, or nullopt if no whole line has arrived.
  [[nodiscard]] std::optional<nlohmann::json> poll();
  /// Waits for the next message.
  [[nodiscard]] nlohmann::json receive();
  void close() noexcept;

 private:
  void read_some();
  void wait(short events) const;

  int socket_;
  std::string inbox_;
};

}  // namespace infill
