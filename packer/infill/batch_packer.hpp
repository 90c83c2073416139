#pragma once

#include <vector>

#include "packer/infill/fair_queue.hpp"
#include "packer/infill/ledger.hpp"

namespace infill {

/// Chooses among batch tenants: the least served first, if its footprint fits beside what the
/// others have in flight. The hardware never evicts a block, and a kernel that does not fit holds
/// up every kernel behind it; so the host is the only place where work can wait without harm.
///
/// With no tight target or weight to enforce it is plain streams, but for sizing elastic kernels
/// and letting short kernels pass a blocked one.
class BatchPacker {
 public:
  struct Features {
    bool footprints = true;    ///< Without them, all work counts as filling the device.
    bool right_sizing = true;  ///< Narrow lanes, and smaller grids for elastic kernels.
  };

  /// What the tenants with targets ask of batch work at this moment.
  struct Limits {
    std::optional<Duration> segment{};  ///< None where there is no target.
    bool is_strained = false;
    Duration clear_by = Duration::max();  ///< When it must have ended.
    double harm = 1;                      ///< The part of the device that it may take from them.
    /// The peak holdings and the mean loads of the latency requests that are under way.
    std::span<const Demand> requests{};
  };

  struct Choice {
    Decision decision{};
    Demand demand{};
    double harm = 0;
  };

  explicit BatchPacker(Features features) : features_(features) {}

  void set_tenants(Tenants tenants, const Hardware& hardware);
  void update(const TenantView& tenant, TenantId id);
  void finish(TenantId id, Duration now);

  [[nodiscard]] bool has_work() const noexcept { return !queue_.waiting().empty(); }

  /// `wait_of(id)` is how long the tenant's next segment can be put off without leaving a gap.
  template <class Wait>
  [[nodiscard]] Choice choose(Tenants tenants, const Limits& limits, Duration now, Wait wait_of) {
    Choice choice;
    int looked_at = 0;
    for (const auto& [virtual_time, id] : queue_.waiting()) {
      const auto& [least_time, least_served] = queue_.waiting().front();
      if (virtual_time > least_time + FairQueue::window &&
          !is_plain(tenants[least_served].pending[0], limits))
        break;
      if (++looked_at > backfill_depth) break;
      Duration goes_at = accounts_[id].ends_seen == ends_ ? accounts_[id].not_before : now;
      if (goes_at <= now) goes_at = put_off(id, now + wait_of(id));
      if (goes_at <= now) goes_at = consider(tenants[id], id, limits, now, choice);
      if (goes_at <= now) break;
      choice.decision.retry_at = std::min(choice.decision.retry_at, goes_at);
    }
    return choice;
  }

 private:
  static constexpr int backfill_depth = 8;  // Waiting tenants that a decision looks at.

  // A tenant's next segment.
  struct Cut {
    const Demand* first = nullptr;
    std::uint64_t sequence = 0;
    Duration length{};
    std::size_t steps = 0;
    Demand mean{};
    Demand peak{};
    bool may_narrow = false;
    bool is_exclusive = false;  // One long kernel, of a nearly full wave or of many.
  };

  struct Account {
    Cut cut;
    Duration last_launch{};
    bool was_exclusive = false;  // Whether the tenant's latest segment was exclusive.
    Duration not_before{};       // Only the end of a segment could let it go sooner.
    std::uint64_t ends_seen = 0;
    int need = 0;  // The most of its elastic kernels, while it has been busy.
  };

  // One way to launch it.
  struct Offer {
    Demand demand;
    double harm = 0;
    float room = 1;
    bool narrow = false;
    Duration goes_at{};       // `now`, or else when to look again.
    bool is_allowed = false;  // By the targets, so that it waits for room alone.
  };

  [[nodiscard]] bool is_plain(const Demand& step, const Limits& limits) const noexcept {
    return !limits.is_strained && queue_.is_even() && step.known &&
           !(step.is_elastic() && features_.right_sizing);
  }

  Duration put_off(TenantId id, Duration until) noexcept {
    accounts_[id].ends_seen = ends_;
    return accounts_[id].not_before = until;
  }

  Duration consider(const TenantView& tenant, TenantId id, const Limits& limits, Duration now,
                    Choice& choice);
  const Cut& next_cut(const TenantView& tenant, TenantId id, const Limits& limits);
  Offer size_plain(const TenantView& tenant, TenantId id, const Limits& limits, Duration now);
  Offer size_elastic(const TenantView& tenant, TenantId id, const Limits& limits, Duration now);
  Offer make_offer(const TenantView& tenant, TenantId id, const Demand& mean, double harm,
                   const Limits& limits, Duration now);
  [[nodiscard]] double harm_of(const Demand& mean, const Demand& peak, const Limits& limits) const;
  [[nodiscard]] bool gains_by_turns(const Cut& cut) const;
  [[nodiscard]] Duration start_of(const Cut& cut, Duration now) const;
  Duration room_at(TenantId id, const Demand& demand, bool is_plain, Duration now);

  Features features_;
  int sms_ = 0;
  std::vector<Account> accounts_;
  FairQueue queue_;
  Ledger claims_;
  int needs_ = 0;
  std::uint64_t ends_ = 0;    // The number of batch segments that have ended.
  Ranking<Duration> nimble_;  // Tenants whose kernels are short and small, by their time.
  bool has_target_ = false;
  std::vector<Demand> residents_;  // Scratch space.
};

}  // namespace infill
