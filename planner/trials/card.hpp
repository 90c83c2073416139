#pragma once

#include <map>

#include "bench/platform/platform.hpp"
#include "bench/traffic/windows.hpp"
#include "planner/modes.hpp"
#include "profiler/cards/mig.hpp"

namespace infill {

/// A `Goal` is what a tenant must get, on whichever card it runs.
struct Goal {
  std::optional<Duration> target{};
  /// If the target was given as a multiple of the tenant's p99 alone, this is that p99.
  Duration alone_p99{};
  /// The time of one request on the card that the tenant has now. Batch work is held to this pace.
  Seconds time_now{};
};

/// A `Need` sums up a tenant's work on one kind of card.
struct Need {
  Goal goal{};
  Seconds time{};           ///< The mean time of a request, when the program runs unmodified.
  Seconds captured_time{};  ///< The same under infill, which captures requests as graphs.
  Seconds gpu_time{};       ///< The part of `time` for which the GPU works.
  Peak peak{};              ///< Its rate is 0 if the tenant always has work.
  /// Whether the unmodified program waits so much for launches that capturing it is worth advising.
  bool is_launch_bound = false;
  /// The first tenant that differs from this one only in its name. Such copies share their trials.
  std::size_t kind = 0;
};

/// A `CardModel` holds a scenario's tenants as they would run on one kind of card and on its MIG
/// instances. Times that were estimated from another card's are at the slow end of their range.
class CardModel {
 public:
  /// A `Device` is the whole card or a MIG instance, with the model that runs tenants on it.
  struct Device {
    Scenario scenario;
    std::unique_ptr<Platform> platform{};
  };

  /// The scenario must have its workloads loaded. `goals` has an entry for each tenant.
  CardModel(const Scenario& scenario, std::span<const Goal> goals);
  CardModel(const CardModel&) = delete;
  CardModel& operator=(const CardModel&) = delete;
  ~CardModel() = default;

  [[nodiscard]] const Scenario& scenario() const noexcept { return processes_.scenario; }
  [[nodiscard]] std::span<const MigProfile> mig() const noexcept { return mig_; }
  [[nodiscard]] const std::vector<Need>& needs() const noexcept { return needs_; }
  [[nodiscard]] std::size_t kinds() const noexcept { return copies_.size(); }
  /// Returns the tenants of one `Need::kind`, in order.
  [[nodiscard]] const std::vector<std::size_t>& copies(std::size_t kind) const {
    return copies_.at(kind);
  }

  /// Returns the device for this way of sharing: the whole card, or `instance` if that is given.
  [[nodiscard]] const Device& device(Sharing sharing, const MigProfile* instance = nullptr) const;

  /// Returns the p99 that the tenant must keep: its target less the `headroom` part of it. If even
  /// a request that never waits would be about that slow, the tenant gets more of its target.
  [[nodiscard]] std::optional<Duration> bound(std::size_t tenant, Sharing sharing,
                                              double headroom) const;

 private:
  std::vector<MigProfile> mig_;
  Device processes_;
  Device one_process_;
  std::map<const MigProfile*, Device> instances_;
  std::vector<Need> needs_;
  std::map<std::size_t, std::vector<std::size_t>> copies_;
};

}  // namespace infill
