#include "node/proxy/process.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include <climits>
#include <cstdio>
#include <cstring>
#include <new>
#include <tuple>

namespace infill::proxy {
namespace {

// systemd removes old files from /tmp, but leaves alone a folder that is locked. This locks the one
// that holds the proxy's links and the tallies, which a server's children may need weeks from now.
void lock_user_folder() noexcept {
  Dl_info self{};
  if (dladdr(reinterpret_cast<void*>(&lock_user_folder), &self) == 0) return;
  const char* const links = std::strstr(self.dli_fname, "/links-");
  node::Text<PATH_MAX> path{};
  if (links == nullptr) return;
  std::memcpy(path.data(), self.dli_fname, static_cast<std::size_t>(links - self.dli_fname));
  const int folder = ::open(path.data(), O_RDONLY | O_CLOEXEC);
  if (folder >= 0) ::flock(folder, LOCK_SH | LOCK_NB);
}

}  // namespace

void Process::start() noexcept {
  static constinit Mutex mutex;
  const Lock lock(mutex);
  if (get() != nullptr) return;
  const std::optional<node::Terms> terms = node::terms_of_environment();
  if (!terms) return;
  void* const place = std::malloc(sizeof(Process));
  if (place == nullptr) return;
  auto* const process = new (place) Process(*terms);
  instance = process;
  lock_user_folder();

  // CUDA does not work in a child, which must not keep its parent's connections and locks alive.
  ::pthread_atfork(nullptr, nullptr, [] {
    if (Process* const parent = instance.exchange(nullptr))
      parent->for_each_seat([](Seat& seat) { seat.leave_to_parent(); });
  });
  // This runs before the exit handlers that the driver registered as it started.
  std::ignore = std::atexit([] {
    Process* const ending = get();
    if (ending == nullptr) return;
    ending->for_each_seat([](Seat& seat) { seat.holdings().stop(); });
    ending->streams_.stop();
  });

  // With several GPUs, the process joins each when it first makes a context there.
  if (int count = 0; driver::device_count(&count) == CUDA_SUCCESS && count == 1)
    std::ignore = process->seat(0);
}

Seat* Process::seat(CUdevice device) noexcept {
  const auto index = static_cast<std::size_t>(device);
  if (index >= seats_.size()) return nullptr;
  if (Seat* const taken = seats_[index].load(std::memory_order_acquire)) return taken;
  const Lock lock(seats_mutex_);
  if (std::exchange(has_tried_[index], true)) return seats_[index];
  seats_[index] = Seat::take(terms_, device, streams_);
  seats_end_ = std::max(seats_end_.load(), index + 1);
  if (seats_[index] != nullptr) {
    // The client now keeps the tenant alive. Its forked workers cannot use the GPU, and should not.
    node::close_lifeline();
  } else {
    std::ignore = ::dprintf(STDERR_FILENO,
                            "infill: warning: process %d runs unmanaged on GPU %d, because the "
                            "system gave it no thread or no shared memory\n",
                            ::getpid(), device);
  }
  return seats_[index];
}

Seat* Process::current_seat() noexcept {
  CUdevice device = 0;
  if (current_context() == nullptr || driver::current_device(&device) != CUDA_SUCCESS)
    return nullptr;
  return seat(device);
}

}  // namespace infill::proxy
