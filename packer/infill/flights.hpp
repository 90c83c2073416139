#pragma once

#include <vector>

#include "base/ring.hpp"
#include "packer/policy.hpp"

namespace infill {

/// Follows the segments in flight. The GPU says only when a segment ends, so this estimates how far
/// each has got. A tenant is taken to slow down by the factor 1 + sensitivity * crowding, where the
/// crowding is the part of the device that the other tenants' segments take. Each tenant's
/// sensitivity is learnt from the ends of its segments, and so is the host's round trip.
class Flights {
 public:
  struct Flight {
    Micros work{};        ///< The time alone on the whole device, or 0 if that is unknown.
    Micros time{};        ///< The time alone in the place where the segment runs.
    double crowding = 0;  ///< The part of the device that the segment takes.
  };

  explicit Flights(bool learns) : learns_(learns) {}

  void set_tenants(Tenants tenants);
  void launch(TenantId id, const Flight& flight, Micros now);
  /// Ends the tenant's oldest segment, and returns it.
  Flight finish(TenantId id, Micros now);

  /// Returns how much of its oldest segment's work the tenant should have done.
  [[nodiscard]] Micros done(TenantId id, Micros now) const noexcept;

  /// Returns the time for which the tenant's segments in flight would still run alone.
  [[nodiscard]] Micros left(TenantId id, Micros now) const noexcept;

  /// Returns when the tenant's oldest segment counts as hung. That is never if it has none.
  [[nodiscard]] Micros hangs_at(TenantId id) const noexcept;

  [[nodiscard]] double crowding(TenantId id) const noexcept { return crowding_ - crowding_for(id); }
  /// Returns the crowding that the other tenants' segments cause for this one.
  [[nodiscard]] double crowding_for(TenantId id) const noexcept;

  [[nodiscard]] double sensitivity(TenantId id) const noexcept {
    return accounts_[id].lost / accounts_[id].exposure;
  }

  /// Returns the time that launching a segment and noticing its end add to the segment's own.
  [[nodiscard]] Micros round_trip() const noexcept { return round_trip_; }

  [[nodiscard]] bool runs_unknown_work(TenantId id) const noexcept {
    return !accounts_[id].flights.empty() && accounts_[id].flights.front().work == Micros{};
  }

 private:
  // Holds three totals that grow with time. Their differences describe any stretch of it.
  struct Clocks {
    Micros now{};
    Micros shared{};   // The time during which several tenants ran.
    Micros crowded{};  // The same time, weighted by the sum of their crowding.
  };

  struct Account {
    Ring<Flight> flights;
    Micros time{};  // The sum over `flights`.
    Clocks start;   // The clocks when the oldest segment started.
    bool began_idle = false;
    // The sensitivity is the ratio of these two moving sums: the time that the tenant lost beside
    // others, and the work that it did there times the crowding.
    Micros lost{};
    Micros exposure{};
  };

  [[nodiscard]] Clocks clocks_at(Micros now) const noexcept;
  [[nodiscard]] Micros progress(TenantId id, Micros now) const noexcept;
  void learn(Account& account, Micros now) noexcept;

  bool learns_;
  std::vector<Account> accounts_;
  Clocks clocks_;
  int running_ = 0;      // The number of tenants with a segment in flight.
  double crowding_ = 0;  // The sum over their oldest segments.
  Micros round_trip_{};
  double round_trips_seen_ = 0;
};

}  // namespace infill
