#pragma once

#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "packer/tenant_config.hpp"
#include "runtime/cuda/handles.hpp"

// This file creates green contexts. Everything in it needs the primary context to be current, and
// may throw `CudaError`.

namespace infill {

/// Holds the groups that one split of a device's SMs produced, and the SMs left over.
struct Split {
  std::vector<CUdevResource> groups;
  CUdevResource remainder{};
};

/// Returns the device's SM resource. The minimum size and the alignment of a group are filled in
/// even on drivers that do not report them.
[[nodiscard]] CUdevResource all_sms(CUdevice device);

/// Splits the device's SMs into at most `most` groups of at least `sms` SMs each. The driver may
/// grant fewer groups, or no group at all.
[[nodiscard]] Split split_sms(CUdevice device, unsigned sms, unsigned most);

/// Owns a green context, which is a subset of a device's SMs. The driver does not synchronise calls
/// on the context or on its streams and events, so only one thread at a time may make such calls.
/// The streams and events must be destroyed before the context.
class GreenContext {
 public:
  /// All the groups must come from the same split.
  GreenContext(CUdevice device, std::vector<CUdevResource> groups);

  /// Returns the number of SMs that the driver granted, which may differ from the number requested.
  [[nodiscard]] int sms() const noexcept { return sms_; }

  [[nodiscard]] OwnedStream make_stream(int cuda_priority = 0) const;
  /// Returns an event that can be recorded on this context's streams.
  [[nodiscard]] OwnedEvent make_event() const;

 private:
  Owned<CUgreenCtx, &Driver::cuGreenCtxDestroy> green_;
  CUcontext context_ = nullptr;
  int sms_ = 0;
};

/// Hands out green contexts that share no SM. Only groups from one split are sure to be disjoint,
/// so the device is split once, as finely as the driver allows. This class is thread-safe.
class SmGroups {
 public:
  explicit SmGroups(CUdevice device) : device_(device) {}

  /// Returns a context of the fewest free groups that add up to `sms` SMs, or of all free groups if
  /// they are too few. Returns null if no group is free. Destroying the context frees its groups.
  [[nodiscard]] std::shared_ptr<const GreenContext> take(int sms);

  /// Returns a context of the groups whose first SM lies in `sms`, or null if there are no such
  /// groups. The groups need not be free, and are not marked as taken.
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
