#pragma once

#include "node/proxy/gate/batch_side.hpp"
#include "node/proxy/gate/target_side.hpp"
#include "node/proxy/memory/holdings.hpp"

namespace infill::proxy {

/// A `Seat` is this process's place on one GPU: its link to the daemon, its side of the gate, and
/// its memory. It has a thread of its own, and lasts as long as the process.
class Seat {
 public:
  /// Returns a new seat that has joined the daemon if there is one, or null if that cannot be made.
  [[nodiscard]] static Seat* take(const node::Terms& terms, CUdevice device,
                                  Streams& streams) noexcept;

  CUresult launch(const Call& call, const Work& work, CUstream handle, Stream& stream) noexcept {
    return has_target_ ? target_.launch(call, handle, stream) : batch_.launch(call, work, stream);
  }

  /// Notes that the program has just waited for some of its work.
  void note_wait() noexcept {
    if (has_target_) target_.note_wait();
  }

  /// Tells the daemon of a new context, whose memory it then soon learns from NVML.
  void note_context() noexcept { link_.nudge(); }

  [[nodiscard]] Holdings& holdings() noexcept { return holdings_; }

  /// Closes the descriptors in a child that was just forked.
  void leave_to_parent() noexcept;

 private:
  Seat(const node::Hello& hello, CUdevice device, Streams& streams) noexcept;
  [[noreturn]] void watch() noexcept;

  bool has_target_;
  Link link_;
  TargetSide target_;
  BatchSide batch_;
  Holdings holdings_;
};

}  // namespace infill::proxy
