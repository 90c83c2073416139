#pragma once

#include <array>
#include <atomic>

#include "node/protocol/messages.hpp"
#include "node/protocol/pages.hpp"
#include "node/protocol/system.hpp"
#include "node/proxy/mutex.hpp"

namespace infill::proxy {

/// A `Link` is a process's connection to the daemon, for one GPU. It outlives any one daemon: its
/// pages stay at their addresses, so other threads can read them while a daemon comes or goes.
class Link {
 public:
  explicit Link(const node::Hello& hello) noexcept;

  /// Returns whether the pages could be made. If not, no other member may be called.
  [[nodiscard]] bool is_usable() const noexcept;

  [[nodiscard]] node::Slot& slot() const noexcept {
    return *static_cast<node::Slot*>(slot_.address);
  }
  [[nodiscard]] const node::Orders& orders() const noexcept { return *orders_; }

  /// Calls `visit` with the flag of each client on this GPU that has a target.
  template <class Visit>
  void for_each_flag(Visit visit) const {
    const std::size_t count = std::min<std::size_t>(orders_->flag_count, flags_.size());
    for (std::size_t i = 0; i < count; ++i) {
      const std::uint32_t id = flags_[i].id;
      if (id != 0 && id == orders_->flag_ids[i]) visit(*flags_[i].flag);
    }
  }

  /// Returns how long the program may be kept waiting for an answer from the daemon.
  [[nodiscard]] Duration patience() const noexcept;

  /// Joins the daemon, if there is one. Call this once, before `serve`.
  void join() noexcept;

  /// Handles the daemon's notices, or looks for a daemon if there is none. Returns after `time` at
  /// the latest, and sooner if `wake` is called. Only one thread may call this.
  void serve(Duration time) noexcept;
  void wake() const noexcept;

  /// Asks the daemon to read the slot. This never blocks.
  void nudge() noexcept;

  /// Closes the descriptors in a child that was just forked, and touches nothing else.
  void leave_to_parent() noexcept;

 private:
  struct KnownFlag {
    std::atomic<std::uint32_t> id;
    node::Flag* flag;
  };

  void connect() noexcept;
  void disconnect() noexcept;
  void take_notices() noexcept;
  void warn_once(const char* cause) noexcept;

  node::Hello hello_;
  node::Text<128> path_{};
  node::OwnPage slot_ = node::make_page(sizeof(node::Slot));
  node::Orders* orders_ = static_cast<node::Orders*>(node::map_zeros(sizeof(node::Orders)));
  std::array<KnownFlag, node::most_flags> flags_{};
  Descriptor alarm_;
  Mutex socket_mutex_;  // It keeps `nudge` from using a socket that is being closed.
  Descriptor socket_;
  Duration next_attempt_{};
  bool has_warned_ = false;
};

}  // namespace infill::proxy
