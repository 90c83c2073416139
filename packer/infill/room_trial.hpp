#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <span>
#include <vector>

#include "packer/infill/constants.hpp"
#include "packer/policy.hpp"

namespace infill {

/// Checks a `RoomPlan` against the card, since sweeps can be wrong and blocks can land unevenly. It
/// measures the tenants' speeds under the plan, and then under the simpler ways that might beat it.
/// It keeps the way with the highest weighted sum of the logarithms of the speeds.
class RoomTrial {
 public:
  enum class Way : std::uint8_t {
    planned,
    parts,    ///< Each kernel gets its weight's part of every SM.
    natural,  ///< No kernel shrinks, so large ones take turns as on plain streams.
  };

  void set_tenants(std::size_t tenants) { accounts_.resize(tenants); }

  /// Goes back to the plan, which has changed. `tries_parts` is false if the split by weight equals
  /// the plan. `natural_hope` is the best score that natural launches might get.
  void restart(bool tries_parts, double natural_hope) noexcept {
    tries_parts_ = tries_parts;
    natural_hope_ = natural_hope;
    results_ = {};
    begin(Way::planned);
  }

  [[nodiscard]] Way way() const noexcept { return way_; }

  /// Notes the launch of a segment, in the present way.
  void launch(TenantId id) noexcept {
    Account& account = accounts_[id];
    if (std::exchange(account.round, round_) != round_)
      account = {round_, account.flights, account.flights, account.ended_at};
    ++account.flights;
  }

  /// Notes the end of a segment that takes `work` alone. `tenants` are those on trial, and
  /// `part_of` returns a tenant's part of their weight.
  template <class PartOf>
  void finish(TenantId id, Micros work, Micros now, std::span<const TenantId> tenants,
              PartOf part_of) {
    Account& account = accounts_[id];
    account.flights -= std::min(1, account.flights);
    account.old_flights -= std::min(1, account.old_flights);
    const Micros time = now - std::exchange(account.ended_at, now);
    if (tenants.empty()) return;
    if (stage_ == Stage::keeping && now > stage_ends_at_) restart(tries_parts_, natural_hope_);
    if (stage_ == Stage::keeping) return;
    if (stage_ == Stage::measuring) {
      account.work += work;
      account.time += time;
    }
    if (stage_ == Stage::changing) {
      const auto has_changed = [&](TenantId other) {
        return accounts_[other].round == round_ && accounts_[other].old_flights == 0;
      };
      if (!std::ranges::all_of(tenants, has_changed)) return;
      stage_ = Stage::measuring;
      stage_ends_at_ = now + tuned::room_round;
    }
    const auto is_measured = [&](TenantId other) { return accounts_[other].time > Micros{}; };
    if (now < stage_ends_at_ || !std::ranges::all_of(tenants, is_measured)) return;
    double score = 0;
    for (const TenantId other : tenants)
      score += part_of(other) * std::log(accounts_[other].work / accounts_[other].time);
    move_on(score, now);
  }

 private:
  enum class Stage : std::uint8_t {
    changing,   // Segments of the way before are still running.
    measuring,  // It lasts for `room_round`, and until each tenant has ended a segment.
    keeping,    // The best way is in use, until the trial is held again.
  };

  struct Account {
    std::uint64_t round = 0;  // The round of the tenant's latest launch.
    int flights = 0;
    int old_flights = 0;  // Those of `flights` that were launched before that round.
    Micros ended_at{};
    Micros work{};  // The work that ended while the round measured, and the time that it took.
    Micros time{};
  };

  struct Result {
    double score = 0;  // The mean over the rounds.
    int rounds = 0;
  };

  void begin(Way way) noexcept {
    way_ = way;
    stage_ = Stage::changing;
    ++round_;
  }

  // Returns an upper bound on the way's true score. A way is tried while that beats the best score.
  [[nodiscard]] double hope(Way way) const noexcept {
    const auto& [score, rounds] = results_[static_cast<std::size_t>(way)];
    if (rounds > 0) return score + (tuned::room_doubt / rounds);
    if (way == Way::natural) return natural_hope_;
    return tries_parts_ ? HUGE_VAL : -HUGE_VAL;
  }

  // Ways that are close are measured again, which costs little for the very reason that they are
  // close.
  void move_on(double score, Micros now) noexcept {
    Result& result = results_[static_cast<std::size_t>(way_)];
    result.score += (score - result.score) / ++result.rounds;
    const auto best = std::ranges::max_element(
        results_, {}, [](const Result& each) { return each.rounds > 0 ? each.score : -HUGE_VAL; });
    const auto leader = static_cast<Way>(best - results_.begin());
    for (const Way way : {Way::planned, Way::parts, Way::natural}) {
      const int rounds = results_[static_cast<std::size_t>(way)].rounds;
      if (way == leader || hope(way) <= best->score || rounds >= tuned::most_room_rounds) continue;
      return begin(best->rounds < rounds ? leader : way);
    }
    way_ = leader;
    stage_ = Stage::keeping;
    stage_ends_at_ = now + tuned::room_trial_period;
  }

  std::vector<Account> accounts_;
  std::array<Result, 3> results_{};  // For each way.
  Way way_ = Way::planned;
  Stage stage_ = Stage::changing;
  std::uint64_t round_ = 1;  // Each try of a way is a new round.
  Micros stage_ends_at_{};
  bool tries_parts_ = false;
  double natural_hope_ = 0;
};

}  // namespace infill
