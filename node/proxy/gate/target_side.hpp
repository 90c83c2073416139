#pragma once

#include "node/proxy/call.hpp"
#include "node/proxy/gate/streams.hpp"
#include "node/proxy/link.hpp"
#include "packer/gate/spell_watch.hpp"

namespace infill::proxy {

/// The gate as a program with a target sees it, on one GPU. A launch raises the flag, and takes no
/// lock. The proxy's own thread lowers it when `gate::SpellWatch` says so.
///
/// This class also times the bursts. One begins with a launch, and ends when the work is seen to
/// have drained: either after one of the program's own waits, or at the end of the spell.
class TargetSide {
 public:
  TargetSide(Link& link, Streams& streams, CUdevice device, Duration target) noexcept;

  CUresult launch(const Call& call, CUstream handle, Stream& stream) noexcept;

  /// Ends the burst if nothing is left to run. The program has just waited for some of its work.
  void note_wait() noexcept;

  /// Does the proxy's own thread's part, and returns when to call it again.
  Duration watch() noexcept;

 private:
  [[nodiscard]] bool is_drained() noexcept;
  void count_burst_until(Duration time) noexcept;
  void end_burst(Duration time) noexcept;

  Link& link_;
  Streams& streams_;
  CUdevice device_;
  Duration target_;
  std::atomic<std::int64_t> entered_ = 0;   // The launches that have begun.
  std::atomic<std::int64_t> returned_ = 0;  // The launches that have returned.
  std::atomic<bool> is_flag_up_ = false;
  std::atomic<Duration> burst_began_{};  // This is 0 between bursts.
  Duration counted_until_{};             // The bursts until then are in `Slot::worked`.
  // Only the proxy's own thread uses the rest.
  gate::SpellWatch spell_;
  bool is_watching_ = false;
  bool has_launched_ = false;
};

}  // namespace infill::proxy
