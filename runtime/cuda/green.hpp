#pragma once

#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "packer/tenant_config.hpp"
#include "runtime/cuda/handles.hpp"

// Green contexts. All of it wants the primary context current, and throws `CudaError`.

namespace infill {

/// The groups of one split of a device's SMs.
struct Split {
  std::vector<CUdevResource> groups;
  CUdevResource remainder{};
};

/// Returns the count of the SMs, with the least size and the step of a group on any driver.
[[nodiscard]] CUdevResource all_sms(CUdevice device);

/// Into as many groups of at least `sms` as the driver grants, and at most `most`. It may grant
/// none.
[[nodiscard]] Split split_sms(CUdevice device, unsigned sms, unsigned most);

/// Some of a device's SMs. The driver does not synchronise calls on it, or on its streams and
/// events, so only one thread at a time may make them. Those must be destroyed before it.
class GreenContext {
 public:
  /// The groups must be of one split.
  GreenContext(CUdevice device, std::vector<CUdevResource> groups);

  /// As the driver reports it, which need not be what was asked for.
  [[nodiscard]] int sms() const noexcept { return sms_; }

  [[nodiscard]] OwnedStream make_stream(int cuda_priority = 0) const;
  /// One that can be recorded on its streams.
  [[nodiscard]] OwnedEvent make_event() const;

 private:
  Owned<CUgreenCtx, &Driver::cuGreenCtxDestroy> green_;
  CUcontext context_ = nullptr;
  int sms_ = 0;
};

/// Hands out green contexts that share no SM. Only groups of one split are sure to be disjoint, so
/// it splits the device once, as finely as the driver allows. Any thread may use it.
class SmGroups {
 public:
  explicit SmGroups(CUdevice device) : device_(device) {}

  /// The fewest free groups that make `sms`, or all if they are too few; null if none is free. They
  /// are free again once the context is destroyed.
  [[nodiscard]] std::shared_ptr<const GreenContext> take(int sms);

  /// Of the groups that start in `sms`, whether or not they are free. It takes none of them.
  [[nodiscard]] std::shared_ptr<const GreenContext> share(SmSpan sms);

 private:
  struct Slot {
    CUdevResource group;
    std::weak_ptr<const void> holder{};
  };

  void split_once();

  CUdevice device_;
  std::mutex mutex_;
  std::vector<Slot> slots_;  // The remainder, whose guarantees are weaker, comes last.
};

}  // namespace infill
