#pragma once

#include <chrono>
#include <functional>
#include <memory>

#include <infill/error.hpp>
#include <infill/units.hpp>

namespace infill {

class TicketState;

/// When things happened to a request, on the host's clock.
struct RequestTimes {
  std::chrono::steady_clock::time_point submitted;
  std::chrono::steady_clock::time_point started;  ///< Its first segment was launched.
  std::chrono::steady_clock::time_point finished;
};

/// An accepted request, which ends exactly once. The ticket may be copied, dropped, kept beyond its
/// scheduler, and used by any thread.
class Ticket {
 public:
  using Callback = std::function<void(const Ticket&)>;

  /// Whether the request has ended, well or badly.
  [[nodiscard]] bool done() const noexcept;

  /// Blocks until the request has ended.
  /// @throws CudaError, CancelledError, AbandonedError, or whatever its closure threw.
  /// @throws InputError in a closure that the request is queued behind, which could only hang.
  RequestTimes wait() const;  // NOLINT(modernize-use-nodiscard): most callers only want to wait.

  /// Blocks for at most `limit`, and returns `done()`.
  /// @throws InputError as `wait` does, unless `limit` is 0.
  [[nodiscard]] bool wait_for(Duration limit) const;

  /// Ends the request with `CancelledError`, if none of it has been launched. Returns whether it
  /// did.
  bool cancel() const;  // NOLINT(modernize-use-nodiscard): the ticket tells the same.

  /// Calls `callback` once the request has ended, or soon if it has. One tenant's callbacks run in
  /// order, one at a time, on threads of the scheduler's; once that has shut down, on the caller's.
  /// Those of different tenants may run at the same time. What one throws becomes a warning.
  /// @throws InputError when it is empty.
  void then(Callback callback) const;

 private:
  friend class TicketState;
  explicit Ticket(std::shared_ptr<TicketState> state) : state_(std::move(state)) {}

  std::shared_ptr<TicketState> state_;
};

}  // namespace infill
