#pragma once

#include <atomic>

#include <unistd.h>

namespace infill::c {

/// Tracks the calls that the C API makes to its user's closures, callbacks and release functions.
/// An interpreter that is about to end stops these calls, because one that came later would crash
/// it.
class UserCalls {
 public:
  /// Calls `call`, unless the calls have been stopped. Returns whether it did.
  template <class Call>
  static bool make(Call call) {
    const UnderWay counted;
    if (is_stopped_) return false;
    try {
      call();
    } catch (...) {
      // Python ends a thread that outlives it with pthread_exit, which unwinds the stack. That
      // would abort the process at the first noexcept function, so the thread sleeps here instead.
      while (is_stopped_) ::pause();
      throw;
    }
    return true;
  }

  /// Stops the calls for the rest of the process. Calls that are under way continue.
  static void stop() noexcept { is_stopped_ = true; }
  [[nodiscard]] static bool are_under_way() noexcept { return under_way_ > 0; }

 private:
  struct UnderWay {
    UnderWay() noexcept { ++under_way_; }
    UnderWay(const UnderWay&) = delete;
    UnderWay& operator=(const UnderWay&) = delete;
    ~UnderWay() { --under_way_; }
  };

  static inline std::atomic<bool> is_stopped_ = false;
  static inline std::atomic<int> under_way_ = 0;
};

}  // namespace infill::c
