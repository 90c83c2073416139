#pragma once

#include "node/proxy/call.hpp"
#include "node/proxy/gate/streams.hpp"
#include "node/proxy/link.hpp"
#include "packer/gate/batch_gate.hpp"
#include "packer/gate/estimate.hpp"
#include "packer/gate/work_meter.hpp"

namespace infill::proxy {

/// The gate as a batch program sees it, on one GPU. The calling thread is blocked before its launch
/// for as long as `gate::BatchGate` says. `Streams::mutex` guards the state, and is released during
/// every wait and every call of the program's.
class BatchSide {
 public:
  BatchSide(Link& link, Streams& streams, CUdevice device) noexcept
      : link_(link), streams_(streams), device_(device) {}

  CUresult launch(const Call& call, const Work& work, Stream& stream) noexcept;

  /// Does the proxy's own thread's part, and returns when to call it again.
  Duration watch() noexcept;

 private:
  struct Kind {
    gate::Estimate estimate;
    bool is_collective;
    bool is_copy;
  };
  // What `launch` decided before the call, and needs after it.
  struct Passage {
    Duration at{};
    Duration time{};
    Markers::Marker* timed = nullptr;
    bool is_first = false;  // Whether no launch of the kind has been timed.
  };

  [[nodiscard]] Kind* kind_of(const Work& work) noexcept;
  [[nodiscard]] Passage pass(const Work& work, Stream& stream) noexcept;
  void follow(const Passage& passage, Stream& stream, bool has_launched) noexcept;
  [[nodiscard]] gate::Surroundings surroundings(Duration now,
                                                const node::Flag*& busy) const noexcept;
  Duration await_turn() noexcept;
  void await_own_work(Duration now, Duration waiting_since) noexcept;
  void learn(std::uint64_t timed_kind, Duration timing, Duration now) noexcept;
  bool reap(Duration now) noexcept;
  [[nodiscard]] Duration in_flight() noexcept;

  Link& link_;
  Streams& streams_;
  CUdevice device_;
  gate::BatchGate gate_;
  gate::WorkMeter meter_;
  Table<Kind> kinds_;
  int in_calls_ = 0;  // The number of threads that are inside a launch.
  Duration reaped_at_{};
  Duration longest_at_{};  // When `Slot::longest_launch` was last set.
  Duration active_at_{};   // When the process last launched, or was seen to want the GPU.
  bool is_watching_ = false;
  bool is_announced_ = false;
};

}  // namespace infill::proxy
