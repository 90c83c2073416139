#pragma once

#include <pthread.h>

#include <mutex>

namespace infill::proxy {

/// A mutex that, unlike `std::mutex`, needs nothing from the C++ runtime.
class Mutex {
 public:
  void lock() noexcept { ::pthread_mutex_lock(&mutex_); }
  bool try_lock() noexcept { return ::pthread_mutex_trylock(&mutex_) == 0; }
  void unlock() noexcept { ::pthread_mutex_unlock(&mutex_); }

 private:
  pthread_mutex_t mutex_ = PTHREAD_MUTEX_INITIALIZER;
};

using Lock = std::scoped_lock<Mutex>;

}  // namespace infill::proxy
