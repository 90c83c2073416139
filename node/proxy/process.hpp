#pragma once

#include "node/proxy/seat.hpp"

namespace infill::proxy {

/// A `Process` is all that the proxy keeps for this process. It is made when the program starts the
/// driver, and is never destroyed. A forked child does not inherit it.
class Process {
 public:
  /// Returns null unless the process has started the driver under `infill run`.
  [[nodiscard]] static Process* get() noexcept { return instance.load(std::memory_order_acquire); }

  /// Makes the instance, unless there is one. The driver must have started.
  static void start() noexcept;

  [[nodiscard]] const node::Terms& terms() const noexcept { return terms_; }
  [[nodiscard]] Streams& streams() noexcept { return streams_; }

  /// Returns the seat on the device, which is taken at the first call, or null if there can be
  /// none.
  [[nodiscard]] Seat* seat(CUdevice device) noexcept;
  /// Returns the seat on the device of this thread's context.
  [[nodiscard]] Seat* current_seat() noexcept;

  /// Calls `visit` for each seat that has been taken.
  template <class Visit>
  void for_each_seat(Visit visit) {
    for (std::size_t i = 0; i < seats_end_; ++i) {
      if (Seat* const taken = seats_[i]) visit(*taken);
    }
  }

 private:
  explicit Process(const node::Terms& terms) noexcept : terms_(terms) {}

  inline static std::atomic<Process*> instance = nullptr;

  node::Terms terms_;
  Streams streams_;
  Mutex seats_mutex_;
  std::array<std::atomic<Seat*>, 64> seats_{};
  std::array<bool, 64> has_tried_{};
  std::atomic<std::size_t> seats_end_ = 0;
};

}  // namespace infill::proxy
