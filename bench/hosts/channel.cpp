#include "bench/hosts/channel.hpp"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <utility>

#include "base/text.hpp"

namespace infill {
namespace {

bool should_retry() { return errno == EAGAIN || errno == EINTR; }

}  // namespace

// `send` reads while it waits. If it did not, two senders with full buffers would deadlock.
void Channel::send(const nlohmann::json& message) {
  const std::string line =
      message.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace) + '\n';
  for (std::string_view rest = line; !rest.empty();) {
    const ssize_t sent = ::send(socket_, rest.data(), rest.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent >= 0) {
      rest.remove_prefix(static_cast<std::size_t>(sent));
    } else if (should_retry()) {
      wait(POLLIN | POLLOUT);
      read_some();
    } else {
      throw ClosedError("it has ended");
    }
  }
}

std::optional<nlohmann::json> Channel::poll() {
  if (inbox_.find('\n') == std::string::npos) read_some();
  const std::size_t end = inbox_.find('\n');
  if (end == std::string::npos) return std::nullopt;
  const std::string line = inbox_.substr(0, end);
  inbox_.erase(0, end + 1);
  nlohmann::json message = nlohmann::json::parse(line, nullptr, false);
  if (!message.is_object())
    throw Error("it sent a line that is no JSON object: " + printable(line, 60));
  return message;
}

nlohmann::json Channel::receive() {
  for (;; wait(POLLIN)) {
    if (std::optional<nlohmann::json> message = poll()) return *std::move(message);
  }
}

void Channel::close() noexcept {
  if (socket_ >= 0) ::close(std::exchange(socket_, -1));
}

void Channel::read_some() {
  std::array<char, 4096> bytes;
  const ssize_t count = ::recv(socket_, bytes.data(), bytes.size(), MSG_DONTWAIT);
  if (count > 0) inbox_.append(bytes.data(), static_cast<std::size_t>(count));
  if (count == 0 || (count < 0 && !should_retry())) throw ClosedError("it has ended");
}

void Channel::wait(short events) const {
  pollfd socket{socket_, events, 0};
  ::poll(&socket, 1, -1);
}

}  // namespace infill
