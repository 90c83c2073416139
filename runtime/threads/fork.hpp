#pragma once

#include <atomic>

#include <pthread.h>

#include <infill/error.hpp>

namespace infill {

/// Tells whether this process was forked from one that had started a scheduler. Such a child has
/// none of the scheduler's threads, may have inherited locks that they held, and cannot use CUDA.
class Fork {
 public:
  /// Marks every child that this process forks from now on.
  static void watch() noexcept {
    [[maybe_unused]] static const int once =
        ::pthread_atfork(nullptr, nullptr, [] { is_child_.store(true); });
  }

  [[nodiscard]] static bool is_child() noexcept {
    return is_child_.load(std::memory_order_relaxed);
  }

  /// @throws ClosedError in a child that was forked after `watch`.
  static void refuse_in_child() {
    if (!is_child()) return;
    throw ClosedError(
        "this process was forked after a scheduler had started, and neither CUDA nor the "
        "scheduler's threads survive a fork. Fork first, or start the process afresh, as the "
        "\"spawn\" method of Python's multiprocessing does");
  }

 private:
  static inline std::atomic<bool> is_child_ = false;
};

}  // namespace infill
