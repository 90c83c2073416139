#pragma once

#include <ranges>

#include "packer/infill/room_plan.hpp"
#include "packer/infill/split_trial.hpp"

namespace infill {

/// Says how batch tenants share the device among themselves: whether on split SMs, whose turn it
/// is, which long kernels fit side by side, and how much of each SM an elastic kernel gets.
class BatchWork {
 public:
  BatchWork(const Flights& flights, bool uses_footprints, bool right_sizes)
      : flights_(flights),
        uses_footprints_(uses_footprints),
        right_sizes_(right_sizes),
        rooms_(uses_footprints) {}

  void set_tenants(Tenants tenants, int sms) {
    sms_ = sms;
    accounts_.resize(tenants.size());
    shares_.set_tenants(tenants);
    trial_.restart(tenants.size());
    rooms_.restart(tenants.size());
  }

  /// `is_busy` says whether the tenant has batch work that is running or could run.
  void update(TenantId id, const TenantView& tenant, bool is_busy, Micros now) {
    shares_.set_busy(id, is_busy);
    rooms_.set_busy(id, is_busy, now);
    Account& account = accounts_[id];
    const int lane = tenant.config.keeps_to_lane ? 0 : tenant.config.lane.count;
    if (std::exchange(account.lane, lane) != lane) trial_.restart(accounts_.size());
    busy_lane_sms_ -= std::exchange(account.busy_lane, is_busy ? lane : 0);
    busy_lane_sms_ += account.busy_lane;
  }

  /// Notes that batch work has been in flight for `time`, until `now`.
  void advance(Micros time, Micros now) noexcept {
    shares_.advance(time);
    could_split() ? trial_.advance(time, now, shares_, flights_) : trial_.interrupt();
  }

  /// Notes the launch of a segment that begins with `step`.
  void launch(TenantId id, const Demand& step, const Flight& flight, bool is_narrow) {
    shares_.charge(id, flight.work);
    accounts_[id].long_wave = !is_narrow && is_long_wave(step) ? std::optional(step) : std::nullopt;
  }

  [[nodiscard]] FairShares& shares() noexcept { return shares_; }
  [[nodiscard]] RoomPlan& rooms() noexcept { return rooms_; }
  [[nodiscard]] bool is_split() const noexcept { return could_split() && trial_.is_split(); }

  /// Returns whether the tenant must let others catch up before `step`, on shared SMs. Elastic
  /// kernels do not wait for each other, since the plan sizes them by their weights. The exception
  /// is brief ones of unequal weight, which compete for the host whatever their sizes.
  [[nodiscard]] bool is_ahead(TenantId id, const Demand& step) const noexcept {
    if (!shares_.must_wait(id)) return false;
    const TenantId behind = shares_.busy().front().id;
    if (!can_size(step) || !rooms_.has(behind)) return true;
    return !shares_.is_even() && step.duration < tuned::brief_kernel && rooms_.is_brief(behind);
  }

  /// Returns how long it will be until a long kernel fits beside the other tenants' long kernels.
  /// On the GPU it would wait at the head of the line, and hold up a third tenant's kernels behind
  /// it.
  [[nodiscard]] Micros time_until_it_fits(TenantId id, const Demand& step, Micros now) const {
    Micros wait{};
    if (!is_long_wave(step) || shares_.busy().size() < 3) return wait;
    for (const auto& [served, other] : shares_.busy() | std::views::take(tuned::looked_at)) {
      const std::optional<Demand>& resident = accounts_[other].long_wave;
      if (other != id && resident && !fit_together(step, *resident))
        wait = std::max(wait, flights_.left(other, now));
    }
    return wait;
  }

  /// Returns the next segment of a tenant whose first pending step is an elastic kernel. Each
  /// segment costs the host a decision and an event, so more launches of that kernel go with it, up
  /// to `length`. So do brief elastic kernels, whose size hardly matters.
  [[nodiscard]] static std::span<const Demand> cut_elastic(std::span<const Demand> steps,
                                                           Duration length) noexcept {
    const Sizes* main = nullptr;
    std::size_t count = 0;
    Duration total{};
    for (const Demand& step : steps) {
      const bool is_brief = step.duration < tuned::brief_kernel;
      const bool joins =
          step.sizes != nullptr && (is_brief || main == nullptr || step.sizes == main);
      if (count > 0 && (!joins || total + step.duration > length)) break;
      if (!is_brief) main = step.sizes;
      total += step.duration;
      ++count;
    }
    return steps.first(count);
  }

  /// Returns the size of the segment's elastic kernels, or nullopt if it has none that can shrink.
  /// With the device to itself, a kernel keeps its natural launch.
  [[nodiscard]] std::optional<Sizes::Size> size_for(TenantId id, std::span<const Demand> steps,
                                                    bool is_narrow, Micros now) noexcept {
    const Duration time = total_time(steps);
    if (is_narrow || !can_size(steps[0])) {
      // A copy or a brief kernel between a tenant's elastic kernels leaves it its room.
      if (steps[0].spread > 0 && time >= tuned::brief_kernel) rooms_.leave(id);
      return std::nullopt;
    }
    const Demand& longest = *std::ranges::max_element(steps, {}, &Demand::duration);
    if (!can_size(longest)) return std::nullopt;
    const Sizes::Size size = rooms_.grant(id, shares_.weight(id), longest, time, steps.size(), now);
    return shares_.busy().size() > 1 || rooms_.size() > 1 ? std::optional(size) : std::nullopt;
  }

 private:
  struct Account {
    std::optional<Demand> long_wave{};  // Its latest step, if `is_long_wave` and not on a lane.
    int lane = 0;       // The SMs of the lane that the policy planned for the tenant.
    int busy_lane = 0;  // The same while the tenant is busy, and 0 while it is not.
  };

  [[nodiscard]] bool can_size(const Demand& step) const noexcept {
    return right_sizes_ && step.sizes != nullptr;
  }

  // Lanes that were made narrow for long kernels leave most SMs out, and so make no split.
  [[nodiscard]] bool could_split() const noexcept {
    return shares_.busy().size() > 1 && busy_lane_sms_ >= tuned::busy_lanes * sms_;
  }

  // Returns whether the step is one long kernel, and no piece of several, whose blocks are all
  // resident at once. Only such a kernel has a `min_sms` above 1 that is a real number of SMs.
  [[nodiscard]] bool is_long_wave(const Demand& step) const noexcept {
    return uses_footprints_ && step.duration > tuned::longest_piece && step.node_count == 0 &&
           step.min_sms > 1 && step.min_sms < Demand::whole_device;
  }

  const Flights& flights_;
  bool uses_footprints_;
  bool right_sizes_;
  FairShares shares_;
  SplitTrial trial_;
  RoomPlan rooms_;
  std::vector<Account> accounts_;
  int sms_ = 0;
  int busy_lane_sms_ = 0;  // The sum over `accounts_`.
};

}  // namespace infill
