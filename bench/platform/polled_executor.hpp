#pragma once

#include <thread>

#include "bench/platform/platform.hpp"

namespace infill {

/// A `PolledExecutor` is the base of the executors that run in real time.
class PolledExecutor : public Executor {
 public:
  using Clock = std::chrono::steady_clock;

  void start() final { start_ = Clock::now(); }
  [[nodiscard]] Duration now() const final { return since_start(Clock::now()); }

  // This function spins, because a sleep would make the next arrival late.
  void advance(Duration limit, std::vector<End>& ended) final {
    for (const std::size_t before = ended.size(); true; std::this_thread::yield()) {
      poll(ended);
      if (ended.size() > before || now() >= limit) return;
    }
  }

 protected:
  /// Appends the requests that have finished since the last call, without waiting.
  virtual void poll(std::vector<End>& ended) = 0;
  [[nodiscard]] Duration since_start(Clock::time_point time) const { return time - start_; }

 private:
  Clock::time_point start_;
};

}  // namespace infill
