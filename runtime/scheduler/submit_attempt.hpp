#pragma once

#include <optional>
#include <utility>

#include <infill/error.hpp>
#include <infill/units.hpp>

namespace infill {

/// Thrown by a submit that found the queue full during a `SubmitAttempt`. The request does not
/// count as refused.
class NoRoomYet : public Error {
 public:
  NoRoomYet() : Error("the queue was full, and the request was not accepted. Try again") {}
};

/// Makes this thread's submits interruptible for as long as the object lives. A submit that would
/// block waits at most `limit` for room, and then throws `NoRoomYet` even if room has come. The
/// caller can thus handle a signal that arrived during the wait before the request is accepted.
class SubmitAttempt {
 public:
  explicit SubmitAttempt(Duration limit) noexcept : outer_(std::exchange(limit_, limit)) {}
  SubmitAttempt(const SubmitAttempt&) = delete;
  SubmitAttempt& operator=(const SubmitAttempt&) = delete;
  ~SubmitAttempt() { limit_ = outer_; }

  /// Returns the limit of this thread's attempt, or nullopt if the thread is not making one.
  [[nodiscard]] static std::optional<Duration> limit() noexcept { return limit_; }

 private:
  static inline thread_local std::optional<Duration> limit_;
  std::optional<Duration> outer_;
};

}  // namespace infill
