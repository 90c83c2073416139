#include "runtime/threads/pinning.hpp"

#include <pthread.h>
#include <sched.h>

#include <optional>

namespace infill {
namespace {

thread_local std::optional<cpu_set_t> cores_before_pin;

}  // namespace

// A process may be allowed cores that its threads do not use by default, so only a trial can tell.
bool can_pin_to(int core) {
  bool can = false;
  std::thread([&] { can = pin_this_thread(core); }).join();
  return can;
}

bool pin_this_thread(int core) noexcept {
  if (core < 0 || core >= CPU_SETSIZE) return false;
  cpu_set_t before{};
  cpu_set_t only{};
  CPU_SET(static_cast<std::size_t>(core), &only);
  if (::sched_getaffinity(0, sizeof before, &before) != 0) return false;
  if (::sched_setaffinity(0, sizeof only, &only) != 0) return false;
  cores_before_pin = before;
  return true;
}

void release_from_pin(std::thread& started) noexcept {
  if (!cores_before_pin) return;
  ::pthread_setaffinity_np(started.native_handle(), sizeof(cpu_set_t), &*cores_before_pin);
}

}  // namespace infill
