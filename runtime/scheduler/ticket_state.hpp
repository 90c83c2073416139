#pragma once

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <exception>
#include <limits>
#include <mutex>
#include <vector>

#include <infill/ticket.hpp>

namespace infill {

class TicketState;

/// `limit` from now, or as far off as the clock can count.
[[nodiscard]] inline std::chrono::steady_clock::time_point deadline_after(Duration limit) noexcept {
  const auto now = std::chrono::steady_clock::now();
  return now + std::clamp(limit, Duration{}, decltype(now)::max() - now);
}

/// What a ticket needs of its scheduler.
class TicketHost {
 public:
  virtual ~TicketHost() = default;

  virtual bool cancel(const TicketState& ticket) = 0;
  /// Runs the task after the owner's earlier ones, on a thread for callbacks. Returns false if
  /// those threads have ended.
  virtual bool post_callback(const void* owner, std::function<void()>&& task) = 0;
  virtual void warn(std::string warning) = 0;
};

/// What the copies of a `Ticket` share.
class TicketState : public std::enable_shared_from_this<TicketState> {
 public:
  /// While one lives, this thread is running the ticket's closure.
  struct Running {
    explicit Running(const TicketState& ticket) noexcept;
    Running(const Running&) = delete;
    Running& operator=(const Running&) = delete;
    ~Running();
  };

  [[nodiscard]] static std::shared_ptr<TicketState> make(std::weak_ptr<TicketHost> host);
  explicit TicketState(std::weak_ptr<TicketHost> host) : host_(std::move(host)) {}

  [[nodiscard]] Ticket ticket() { return Ticket(shared_from_this()); }
  [[nodiscard]] bool done() const noexcept { return done_.load(std::memory_order_acquire); }

  /// Ends it and posts its callbacks. It must not be done, and the callbacks' threads must be up.
  void end(const RequestTimes& times, std::exception_ptr error);

  /// Says whose it is, before anyone else has the ticket; later calls change nothing. `owner` is
  /// any object of the tenant's own, since its id passes to another tenant once it has left.
  void set_owner(const std::shared_ptr<const void>& owner);

  /// @throws InputError if this thread is running a closure that the request is queued behind.
  void refuse_deadlocking_wait() const;

  // Set before anyone else has the ticket.
  std::size_t tenant = 0;
  std::uint64_t sequence = std::numeric_limits<std::uint64_t>::max();  ///< That of a departure.

 private:
  friend class Ticket;

  void wait_until(std::chrono::steady_clock::time_point deadline);
  void call(Ticket::Callback callback);

  std::weak_ptr<TicketHost> host_;
  std::shared_ptr<const void> owner_;
  std::atomic<bool> done_ = false;
  RequestTimes times_;  // These two never change once it is done.
  std::exception_ptr error_;
  std::mutex mutex_;
  std::condition_variable ended_;
  std::vector<Ticket::Callback> callbacks_;
};

}  // namespace infill
