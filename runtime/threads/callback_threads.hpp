#pragma once

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <system_error>
#include <thread>
#include <unordered_map>

#include <pthread.h>

#include "base/ring.hpp"
#include "runtime/threads/pinning.hpp"
#include "runtime/threads/worker.hpp"

namespace infill {

/// A thread pool for tickets' callbacks. It runs each owner's tasks in order, one at a time, and
/// different owners' tasks side by side. An owner is a pointer that identifies a tenant.
///
/// An owner has a thread only while it has tasks. One more thread always stands by, so a task that
/// blocks delays no other owner, and `post` never has to start a thread.
class CallbackThreads {
 public:
  CallbackThreads() = default;
  CallbackThreads(const CallbackThreads&) = delete;
  CallbackThreads& operator=(const CallbackThreads&) = delete;
  ~CallbackThreads() { stop(); }

  /// Starts the first thread.
  /// @throws std::system_error
  void start() {
    Lock lock(mutex_);
    if (const std::error_code error = add_thread(lock)) throw std::system_error(error);
  }

  /// Queues a task behind the owner's earlier ones. The task must not throw, and is destroyed on
  /// the thread that ran it. After `stop`, returns false and leaves `task` untouched.
  bool post(const void* owner, Worker::Task&& task) {
    const Lock lock(mutex_);
    if (is_stopped_) return false;
    const auto [queue, is_new] = queues_.try_emplace(owner);
    queue->second.push_back(std::move(task));
    if (is_new) {
      unserved_.push_back(owner);
      wake_.notify_one();
    }
    return true;
  }

  /// Waits until no task is left.
  void drain() noexcept {
    Lock lock(mutex_);
    emptied_.wait(lock, [&] { return queues_.empty(); });
  }

  /// Waits for the tasks that have been posted, and for any that they post, and ends the threads.
  void stop() noexcept {
    Lock lock(mutex_);
    emptied_.wait(lock, [&] { return queues_.empty(); });
    is_stopped_ = true;
    wake_.notify_all();
    emptied_.wait(lock, [&] { return threads_ == 0; });
  }

 private:
  using Lock = std::unique_lock<std::mutex>;
  using Clock = std::chrono::steady_clock;

  // Idle threads beyond `kept_idle` end, once no thread has been added for the time `linger`.
  static constexpr int kept_idle = 2;
  static constexpr std::chrono::seconds linger{1};

  // Starts a thread. Releases the lock meanwhile, because the dispatcher needs it for `post`.
  std::error_code add_thread(Lock& lock) {
    ++threads_;
    ++idle_;
    last_added_ = Clock::now();
    lock.unlock();
    std::error_code failure;
    try {
      std::thread thread([this] { serve(); });
      release_from_pin(thread);
      thread.detach();
    } catch (const std::system_error& error) {
      failure = error.code();
    }
    lock.lock();
    if (failure) remove_thread();
    return failure;
  }

  void remove_thread() {
    --idle_;
    if (--threads_ == 0) emptied_.notify_all();
  }

  void serve() {
    Worker::mark_this_thread();
    ::pthread_setname_np(::pthread_self(), "infill-callback");
    Lock lock(mutex_);
    while (wait_for_owner(lock)) {
      const void* const owner = unserved_.pop_front();
      // If the system refuses a thread, other owners wait until this one is free again.
      if (--idle_ == 0) std::ignore = add_thread(lock);
      run_tasks(owner, lock);
      ++idle_;
    }
    remove_thread();
  }

  // Waits for an owner that has tasks and no thread. Returns false if this thread should end
  // instead.
  bool wait_for_owner(Lock& lock) {
    while (unserved_.empty() && !is_stopped_) {
      const Clock::time_point retirement = last_added_ + linger;
      if (idle_ <= kept_idle) {
        wake_.wait(lock);
      } else if (Clock::now() < retirement) {
        wake_.wait_until(lock, retirement);
      } else {
        break;
      }
    }
    return !unserved_.empty();
  }

  void run_tasks(const void* owner, Lock& lock) {
    for (Ring<Worker::Task>& queue = queues_.at(owner); !queue.empty(); lock.lock()) {
      const Worker::Task task = queue.pop_front();
      lock.unlock();
      task();
    }
    queues_.erase(owner);
    if (queues_.empty()) emptied_.notify_all();
  }

  std::mutex mutex_;
  std::condition_variable wake_;
  std::condition_variable emptied_;  // Signals that the last queue, or the last thread, has gone.
  // Each owner's tasks. An owner has an entry from its first `post` until its last task has
  // returned.
  std::unordered_map<const void*, Ring<Worker::Task>> queues_;
  Ring<const void*> unserved_;  // The owners that have tasks and no thread.
  int threads_ = 0;
  int idle_ = 0;
  Clock::time_point last_added_;
  bool is_stopped_ = false;
};

}  // namespace infill
