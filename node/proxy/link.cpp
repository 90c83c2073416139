#include "node/proxy/link.hpp"

#include <sys/eventfd.h>

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <tuple>

namespace infill::proxy {
namespace {

using namespace std::chrono_literals;
using node::Notice;
using node::Packet;

// A process without a daemon looks for one this often.
constexpr Duration attempt_interval = 100ms;

}  // namespace

Link::Link(const node::Hello& hello) noexcept
    : hello_(hello), alarm_(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
  std::strncpy(path_.data(), node::variable(node::socket_variable), path_.size() - 1);
}

bool Link::is_usable() const noexcept {
  return slot_.address != nullptr && orders_ != nullptr && alarm_.is_open();
}

Duration Link::patience() const noexcept { return hello_.terms.has_target() ? 50ms : 1s; }

void Link::join() noexcept {
  connect();
  const Duration limit = node::now() + patience();
  while (socket_.is_open() && !orders_->has_daemon && node::now() < limit)
    serve(limit - node::now());
}

void Link::serve(Duration time) noexcept {
  if (!socket_.is_open() && node::now() >= next_attempt_) connect();
  if (!socket_.is_open()) time = std::min(time, attempt_interval);
  if (eventfd_t count = 0; node::await_input(alarm_.get(), socket_.get(), time))
    ::eventfd_read(alarm_.get(), &count);
  take_notices();
}

void Link::wake() const noexcept { ::eventfd_write(alarm_.get(), 1); }

void Link::nudge() noexcept {
  const Lock lock(socket_mutex_);
  // If the socket is full, the daemon has earlier nudges to read.
  if (socket_.is_open()) node::send_packet(socket_.get(), &node::nudge, 1);
}

void Link::leave_to_parent() noexcept {
  socket_ = Descriptor();
  alarm_ = Descriptor();
  slot_.file = Descriptor();
}

void Link::connect() noexcept {
  next_attempt_ = node::now() + attempt_interval;
  Descriptor socket = node::connect_to(path_.data());
  if (!socket.is_open())
    return warn_once(errno == EACCES ? "it may not use the daemon's socket" : "there is no daemon");
  // If this fails, the daemon has hung up, and `take_notices` finds out why.
  node::send_packet(socket.get(), &hello_, sizeof hello_, slot_.file.get());
  const Lock lock(socket_mutex_);
  socket_ = std::move(socket);
}

void Link::disconnect() noexcept {
  node::map_zeros(sizeof(node::Orders), orders_);
  for (KnownFlag& known : flags_) known.id = 0;
  warn_once("the daemon has gone");
  const Lock lock(socket_mutex_);
  socket_ = Descriptor();
}

void Link::take_notices() noexcept {
  while (socket_.is_open()) {
    Notice notice;
    const Packet packet = node::receive_packet(socket_.get(), &notice, sizeof notice);
    const int file = packet.descriptor.get();
    if (packet.state == Packet::State::none_yet) return;
    if (packet.state == Packet::State::closed) return disconnect();
    if (notice.kind == Notice::Kind::refused) {
      notice.text.back() = '\0';
      warn_once(notice.text.data());
    } else if (notice.kind == Notice::Kind::joined) {
      if (node::map_page(file, sizeof(node::Orders), orders_) == nullptr) return disconnect();
      has_warned_ = false;
    } else if (notice.kind == Notice::Kind::flag && notice.position < flags_.size()) {
      KnownFlag& known = flags_[notice.position];
      void* const page = node::map_page(file, sizeof(node::Flag), known.flag);
      if (page != nullptr && known.flag == nullptr) known.flag = static_cast<node::Flag*>(page);
      known.id = page != nullptr ? notice.id : 0;
    }
  }
}

void Link::warn_once(const char* cause) noexcept {
  if (std::exchange(has_warned_, true)) return;
  std::ignore = ::dprintf(STDERR_FILENO,
                          "infill: warning: process %d runs ungated until it can join a daemon at "
                          "%s, because %s\n",
                          ::getpid(), path_.data(), cause);
}

}  // namespace infill::proxy
