#pragma once

#include <vector>

#include "packer/infill/room_trial.hpp"
#include "packer/sizes.hpp"

namespace infill {

/// Divides each SM among the batch tenants that run elastic kernels. It seeks the sizes that fit
/// together, and give the highest weighted sum of the logarithms of the tenants' speeds.
///
/// A kernel's sweep says how fast it runs at each size. More threads are worth nothing to it once
/// the kernels together saturate the SMs or DRAM, or once the host cannot launch it any faster, so
/// they go to a kernel that only waits on latency. Each launch improves the plan by one step, until
/// no step helps, which keeps every decision short. A `RoomTrial` then checks the result.
class RoomPlan {
 public:
  /// Without `uses_footprints`, a kernel is charged its largest share of any resource for all four,
  /// and its loads on the SMs and on DRAM are ignored.
  explicit RoomPlan(bool uses_footprints) : uses_footprints_(uses_footprints) {}

  /// Forgets the plan, since tenants or their weights have changed.
  void restart(std::size_t tenants);

  /// Notes whether the tenant has batch work. It keeps its room through a short pause.
  void set_busy(TenantId id, bool is_busy, Micros now) noexcept;

  /// Takes the tenant out of the plan, since its work cannot shrink.
  void leave(TenantId id) noexcept;

  /// Returns the size for a segment that takes `time` alone, and whose longest step is the elastic
  /// `kernel`. `launches` is the number of its steps. The tenant joins the plan if it is not in it.
  [[nodiscard]] Sizes::Size grant(TenantId id, double weight, const Demand& kernel, Micros time,
                                  std::size_t launches, Micros now) noexcept;

  /// Notes the launch of any of the tenant's segments, and the end of one that takes `work` alone.
  void launch(TenantId id) noexcept { trial_.launch(id); }
  void finish(TenantId id, Micros work, Micros now) noexcept;

  [[nodiscard]] bool has(TenantId id) const noexcept { return members_[id].is_planned; }
  [[nodiscard]] bool is_brief(TenantId id) const noexcept {
    return Micros(members_[id].time) < tuned::brief_kernel;
  }
  [[nodiscard]] std::size_t size() const noexcept { return planned_.size(); }

 private:
  struct Member {
    bool is_planned = false;
    Micros idle_since = Micros::max();
    const Sizes* source = nullptr;  // Tells one kernel from the next. It is never read through.
    Sizes offered{};                // Its kernel's sizes, with their risks.
    Sizes sizes{};                  // Those of them that suit its neighbours.
    // These two are indices into `sizes`: the size in the plan, and that of its weight's part.
    std::size_t size = 0;
    std::size_t part = 0;
    float weight = 0;
    float time = 0;       // Its segment's time alone, in microseconds.
    float host_time = 0;  // The host's time for launching that segment.
    float sm_load = 0;
    float dram_load = 0;
    bool has_waves = false;  // Whether its natural launch is more than the card holds at once.

    [[nodiscard]] const Sizes::Size& chosen() const noexcept { return sizes.list[size]; }
    [[nodiscard]] float running() const noexcept { return time * chosen().slowdown; }
    // Returns the largest allowed size: its need, or its weight's part if that is larger.
    [[nodiscard]] std::size_t largest() const noexcept { return std::max(part, sizes.needed); }
  };

  void describe(Member& member, const Demand& kernel) const noexcept;
  void choose_sizes(Member& member) const noexcept;
  void start_from_parts() noexcept;
  [[nodiscard]] bool improve(Member& member) noexcept;
  [[nodiscard]] bool is_best_left_to_fill_in() const noexcept;
  void restart_trial() noexcept;
  [[nodiscard]] float period(const Member& member, float stretch = 1) const noexcept;
  [[nodiscard]] float fullest() const noexcept;
  [[nodiscard]] float worth() const noexcept;

  bool uses_footprints_;
  RoomTrial trial_;
  std::vector<Member> members_;
  std::vector<TenantId> planned_;
  float weights_ = 0;        // The sum over the planned tenants.
  float host_period_ = 0;    // The least time between two of a tenant's segments, in microseconds.
  bool fills_in_ = false;    // The result of `is_best_left_to_fill_in`.
  bool must_start_ = false;  // Whether the planned tenants have changed.
  std::size_t turn_ = 0;     // The place in `planned_` of the tenant whose size is tried next.
  std::size_t idle_turns_ = 0;  // The turns since the plan last changed.
};

}  // namespace infill
