#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include <infill/profile.hpp>

#include "model/chip/block_timing.hpp"
#include "packer/demand.hpp"
#include "packer/elastic.hpp"
#include "profiler/cards/conditions.hpp"
#include "runtime/dispatch/graph_cut.hpp"

namespace infill {

/// A `LaunchMode` says how the model replays a recorded request.
enum class LaunchMode : std::uint8_t {
  graph,     ///< Kernels run back to back, with one launch call for the graph or for each piece.
  kernels,   ///< Kernels run back to back, with one launch call each.
  recorded,  ///< A closure launches the kernels, and keeps the recorded gaps between them.
};

/// A `Replay` is a profile in the form that the model runs. It holds the true times, while
/// `ModelTenant` holds what the scheduler believes. A replay is constant, so all runs and all
/// copies of a tenant share one.
class Replay {
 public:
  /// An `Operation` is one kernel, copy or memset.
  struct Operation {
    StepKind kind = StepKind::kernel;
    std::uint32_t kernel = 0;  ///< The index into the profile's kernels, if this is a kernel.
    Duration duration{};
    Duration gap_after{};  ///< The delay before the segment's next operation can start.
    Duration offset{};     ///< The time from a closure's start until it issues the operation.
    /// The time before `offset` for which a closure holds the locks that all threads share.
    Duration locked{};
    Micros needed{};  ///< The time that the kernel would take on all SMs if it wasted none.
    /// For one range of a kernel, the range's blocks. `duration` is still that of the whole kernel.
    std::optional<std::int64_t> blocks{};
  };

  struct Request {
    std::vector<Operation> operations;
    /// The time for each request of a long series that is launched directly, back to back.
    Duration time_alone{};
    /// The root of the sum of the squares of the operations' times. Multiplied by the noise of one
    /// launch, it gives the standard deviation of the whole request's time.
    Micros noise_scale{};
    /// Which of a graph's nodes must follow which. It is empty in the other launch modes.
    GraphOrder order{};
    /// The demand of each of a graph's nodes, as a warm-up would find it.
    std::vector<Demand> nodes{};
  };

  /// The profile must outlive the replay.
  Replay(const Profile& profile, LaunchMode mode, const HostCosts& costs = {});

  [[nodiscard]] const Profile& profile() const noexcept { return profile_; }
  [[nodiscard]] LaunchMode mode() const noexcept { return mode_; }
  [[nodiscard]] const std::vector<Request>& requests() const noexcept { return requests_; }

  /// Returns the timing of one of the profile's kernels. With `guess_waits`, a kernel whose
  /// bottleneck is a guess uses neither the SMs' pipes nor DRAM.
  [[nodiscard]] const BlockTiming& timing(std::uint32_t kernel, bool guess_waits) const noexcept {
    const std::optional<BlockTiming>& waiting = waiting_[kernel];
    return guess_waits && waiting ? *waiting : timings_[kernel];
  }

  /// Returns whether the packer chooses the kernel's geometry. A graph's or a closure's is fixed.
  [[nodiscard]] bool is_elastic(std::uint32_t kernel) const noexcept {
    return mode_ == LaunchMode::kernels && profile_.kernels[kernel].elastic;
  }

  /// Returns whether the runtime could launch the kernel a range at a time.
  [[nodiscard]] bool takes_ranges(std::uint32_t kernel) const noexcept {
    return is_elastic(kernel) && profile_.kernels[kernel].takes_item_range;
  }

 private:
  const Profile& profile_;
  LaunchMode mode_;
  std::vector<BlockTiming> timings_;
  std::vector<std::optional<BlockTiming>> waiting_;
  std::vector<Request> requests_;
};

/// Returns the `time_alone` that the request has in a `Replay`, without building one.
[[nodiscard]] Duration replay_time(const RequestProfile& request, LaunchMode mode,
                                   const HostCosts& costs = {}) noexcept;

}  // namespace infill
