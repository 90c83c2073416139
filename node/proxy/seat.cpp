#include "node/proxy/seat.hpp"

#include <sys/prctl.h>

#include <csignal>
#include <new>

namespace infill::proxy {

using namespace std::chrono_literals;

Seat::Seat(const node::Hello& hello, CUdevice device, Streams& streams) noexcept
    : has_target_(hello.terms.has_target()),
      link_(hello),
      target_(link_, streams, device, hello.terms.target),
      batch_(link_, streams, device),
      holdings_(link_, hello, device) {}

Seat* Seat::take(const node::Terms& terms, CUdevice device, Streams& streams) noexcept {
  CUuuid uuid{};
  std::size_t memory = 0;
  if (driver::device_uuid(&uuid, device) != CUDA_SUCCESS ||
      driver::total_memory(&memory, device) != CUDA_SUCCESS)
    return nullptr;
  void* const place = std::malloc(sizeof(Seat));
  if (place == nullptr) return nullptr;
  static constinit Symbol test_driver("infill_test_driver");
  auto* const seat =
      new (place) Seat({.kind = node::Hello::Kind::join,
                        .terms = terms,
                        .gpu = node::gpu_id(std::data(uuid.bytes)),
                        .gpu_memory = bytes_of(memory),
                        .is_test_driver = test_driver.address() != nullptr ? 1U : 0U},
                       device, streams);
  int error = -1;
  if (seat->link_.is_usable()) {
    seat->link_.join();
    // The thread starts with every signal blocked, so that none of the program's goes to it.
    sigset_t all;
    sigset_t before;
    ::sigfillset(&all);
    ::pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread{};
    error = ::pthread_create(
        &thread, nullptr, [](void* self) -> void* { static_cast<Seat*>(self)->watch(); }, seat);
    ::pthread_sigmask(SIG_SETMASK, &before, nullptr);
  }
  if (error == 0) return seat;
  seat->~Seat();
  std::free(place);
  return nullptr;
}

void Seat::leave_to_parent() noexcept {
  link_.leave_to_parent();
  holdings_.leave_to_parent();
}

void Seat::watch() noexcept {
  constexpr Duration refresh_interval = 500ms;
  ::prctl(PR_SET_NAME, "infill");
  ::prctl(PR_SET_TIMERSLACK, 1000);  // By default a sleep may end 50 us late.
  for (Duration refresh_at = node::now() + refresh_interval; true;) {
    const Duration next = has_target_ ? target_.watch() : batch_.watch();
    link_.serve(std::min(next, refresh_at) - node::now());
    if (node::now() < refresh_at) continue;
    holdings_.refresh();
    refresh_at = node::now() + refresh_interval;
  }
}

}  // namespace infill::proxy
