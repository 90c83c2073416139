#include "runtime/threads/worker.hpp"

#include <pthread.h>

#include <future>

#include "runtime/threads/pinning.hpp"

namespace infill {
namespace {

thread_local bool inside_worker = false;

}  // namespace

bool Worker::is_inside() noexcept { return inside_worker; }

void Worker::mark_this_thread() noexcept { inside_worker = true; }

void Worker::start(const char* name) {
  const std::scoped_lock lock(mutex_);
  if (serving_ || stopping_) return;
  thread_ = std::thread([this] { serve(); });
  ::pthread_setname_np(thread_.native_handle(), name);
  release_from_pin(thread_);
  serving_ = true;
}

bool Worker::post(Task&& task) {
  const std::scoped_lock lock(mutex_);
  if (!serving_) return false;
  tasks_.push_back(std::move(task));
  wake_.notify_one();
  return true;
}

void Worker::drain() {
  const auto reached = std::make_shared<std::promise<void>>();
  const std::future<void> future = reached->get_future();
  if (post([reached] { reached->set_value(); })) future.wait();
}

void Worker::stop() noexcept {
  std::unique_lock lock(mutex_);
  stopping_ = true;
  wake_.notify_one();
  std::thread thread = std::move(thread_);
  lock.unlock();
  if (thread.joinable()) thread.join();
}

void Worker::serve() {
  mark_this_thread();
  std::unique_lock lock(mutex_);
  while (true) {
    if (tasks_.empty()) tasks_.shrink();
    wake_.wait(lock, [&] { return stopping_ || !tasks_.empty(); });
    if (tasks_.empty()) break;
    Task task = tasks_.pop_front();
    lock.unlock();
    task();
    task = nullptr;
    lock.lock();
  }
  serving_ = false;
}

}  // namespace infill
