#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>

#include "base/ring.hpp"

namespace infill {

/// A thread that runs tasks in order. Users' code runs on these, and never on the dispatcher.
class Worker {
 public:
  using Task = std::function<void()>;

  Worker() = default;
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker() { stop(); }

  /// Whether the calling thread is any worker's.
  [[nodiscard]] static bool is_inside() noexcept;
  /// Makes `is_inside` true on the calling thread, which runs users' code as a worker does.
  static void mark_this_thread() noexcept;

  /// Does nothing if it has started, or stopped. `name` is for debuggers: 15 characters at most.
  /// @throws std::system_error
  void start(const char* name);

  /// The task must not throw, and is destroyed on the worker too. After `stop` it is left as it is,
  /// and the answer is false.
  bool post(Task&& task);

  /// Waits for the tasks that have been posted, and for any that they post.
  void stop() noexcept;

 private:
  void serve();

  std::mutex mutex_;
  std::condition_variable wake_;
  Ring<Task> tasks_;
  bool stopping_ = false;
  bool serving_ = false;
  std::thread thread_;
};

}  // namespace infill
