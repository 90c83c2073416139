#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "base/ring.hpp"
#include "packer/infill/constants.hpp"
#include "packer/policy.hpp"

namespace infill {

/// A `Flight` is a segment that has been launched and has not been seen to end.
struct Flight {
  Micros work{};        ///< Its time alone on the whole device, or 0 if that is unknown.
  Micros time{};        ///< Its time alone on the SMs that it was given.
  double crowding = 0;  ///< The part of the device that it takes, by its footprints.
};

/// Estimates how far each tenant's flights have got, since the GPU says only when one ends. A
/// tenant is taken to slow down by the factor 1 + sensitivity * (the other tenants' crowding). The
/// ends of flights teach each tenant's sensitivity, and the host's round trip.
class Flights {
 public:
  explicit Flights(bool learns) : learns_(learns) {}

  void set_tenants(Tenants tenants) {
    accounts_.resize(tenants.size());
    for (TenantId id = 0; id < tenants.size(); ++id) {
      if (!tenants[id].present) accounts_[id] = {};
    }
  }

  void launch(TenantId id, const Flight& flight, Micros now) {
    Account& account = accounts_[id];
    account.flights.push_back(flight);
    account.time += flight.time;
    if (account.flights.size() > 1) return;
    account.start = clocks_ = clocks_at(now);
    account.began_idle = true;
    ++running_;
    crowding_ += flight.crowding;
  }

  /// Ends the tenant's oldest flight, and returns it.
  Flight finish(TenantId id, Micros now) {
    Account& account = accounts_[id];
    if (!runs_unknown_work(id) && !is_hung(id, now)) learn(id, now);
    account.start = clocks_ = clocks_at(now);
    account.began_idle = false;
    const Flight ended = account.flights.pop_front();
    account.time -= ended.time;
    account.ended_work += ended.work;
    crowding_ += crowding(id) - ended.crowding;
    if (account.flights.empty()) --running_;
    return ended;
  }

  /// Stops counting a hung flight as crowding, since holding other work will not make it end.
  void ignore_hung(TenantId id, Micros now) noexcept {
    clocks_ = clocks_at(now);
    crowding_ -= std::exchange(accounts_[id].flights.front().crowding, 0);
  }

  /// Returns how much of its oldest flight's work the tenant should have done. An overdue flight is
  /// slower than was thought, so the more overdue it is, the more work is taken to remain.
  [[nodiscard]] Micros done(TenantId id, Micros now) const noexcept {
    if (accounts_[id].flights.empty() || runs_unknown_work(id)) return {};
    const Flight& flight = accounts_[id].flights.front();
    const Micros run = progress(id, now);
    const Micros overdue = std::max(Micros{}, run - flight.time - round_trip_);
    return flight.work * std::max(0.0, (std::min(run, flight.time) - overdue) / flight.time);
  }

  /// Returns all the work that the tenant should have done since it joined.
  [[nodiscard]] Micros all_done(TenantId id, Micros now) const noexcept {
    return accounts_[id].ended_work + done(id, now);
  }

  /// Returns how long the tenant's next launch could wait without leaving its stream empty.
  [[nodiscard]] Micros left(TenantId id, Micros now) const noexcept {
    const Account& account = accounts_[id];
    if (account.flights.empty()) return {};
    return account.time - std::min(progress(id, now), account.flights.front().time + round_trip_);
  }

  [[nodiscard]] bool is_hung(TenantId id, Micros now) const noexcept {
    const Account& account = accounts_[id];
    return !account.flights.empty() &&
           now - account.start.now >
               (tuned::hopeless * account.flights.front().time) + tuned::patience;
  }

  [[nodiscard]] bool runs_unknown_work(TenantId id) const noexcept {
    return !accounts_[id].flights.empty() && accounts_[id].flights.front().work == Micros{};
  }

  /// Returns the crowding of all tenants' oldest flights, or of one tenant's.
  [[nodiscard]] double crowding() const noexcept { return crowding_; }
  [[nodiscard]] double crowding(TenantId id) const noexcept {
    return accounts_[id].flights.empty() ? 0 : accounts_[id].flights.front().crowding;
  }

  [[nodiscard]] double sensitivity(TenantId id) const noexcept {
    return accounts_[id].lost / accounts_[id].exposure;
  }

  /// Returns the time that launching a segment and noticing its end add to the segment's own.
  [[nodiscard]] Micros round_trip() const noexcept { return round_trip_; }

 private:
  // Holds three totals that grow with time. The difference of two readings describes a flight.
  struct Clocks {
    Micros now{};
    Micros shared{};   // The time during which several tenants had flights.
    Micros crowded{};  // The same time, weighted by the sum of their crowding.
  };

  struct Account {
    Ring<Flight> flights{};
    Micros time{};            // The sum over `flights`.
    Micros ended_work{};      // The sum over all earlier flights.
    Clocks start{};           // The clocks when the oldest flight started.
    bool began_idle = false;  // Whether that flight was launched with no other ahead of it.
    // The sensitivity is the ratio of two moving sums: the time that the tenant lost beside others,
    // and the work that it did there times their crowding. The first guess weighs one piece.
    Micros lost = tuned::first_sensitivity * tuned::longest_piece;
    Micros exposure = tuned::longest_piece;
  };

  [[nodiscard]] Clocks clocks_at(Micros now) const noexcept {
    const Micros shared = running_ > 1 ? now - clocks_.now : Micros{};
    return {now, clocks_.shared + shared, clocks_.crowded + (crowding_ * shared)};
  }

  // Returns for how long the tenant's oldest flight has had company, and its mean crowding.
  [[nodiscard]] std::pair<Micros, double> company(TenantId id, Micros now) const noexcept {
    const Clocks clocks = clocks_at(now);
    const Micros shared = clocks.shared - accounts_[id].start.shared;
    if (shared <= Micros{}) return {};
    return {shared, std::max(0.0, ((clocks.crowded - accounts_[id].start.crowded) / shared) -
                                      crowding(id))};
  }

  // Returns how much of its time the oldest flight should have run when a launch made now reaches
  // the GPU. For a flight that was queued behind another, that adds a round trip: the host saw its
  // start late, and the launch takes time.
  [[nodiscard]] Micros progress(TenantId id, Micros now) const noexcept {
    const Account& account = accounts_[id];
    const auto [shared, others] = company(id, now);
    const Micros elapsed = now - account.start.now + (account.began_idle ? Micros{} : round_trip_);
    return elapsed - shared + (shared / (1 + (sensitivity(id) * others)));
  }

  void learn(TenantId id, Micros now) noexcept {
    Account& account = accounts_[id];
    const Micros time = account.flights.front().time;
    const Micros late = now - account.start.now - time;
    const auto [shared, others] = company(id, now);
    if (others > 0 && learns_) {
      const Micros lost =
          std::clamp(late - (account.began_idle ? round_trip_ : Micros{}), Micros{}, 0.9 * shared);
      // Brief company says little, and so replaces little of what has been learnt.
      const double kept = 1 - (tuned::learning_rate * std::min(1.0, shared / time));
      account.lost = (kept * account.lost) + lost;
      account.exposure = (kept * account.exposure) + ((shared - lost) * others);
    } else if (shared == Micros{} && account.began_idle && time <= tuned::longest_segment) {
      // A longer flight's own noise would drown the round trip, and so would a stall of the host.
      const Micros seen = std::clamp<Micros>(late, {}, round_trip_ + tuned::longest_piece);
      round_trip_ += std::max(1 / ++round_trips_, tuned::learning_rate) * (seen - round_trip_);
    }
  }

  bool learns_;
  std::vector<Account> accounts_;
  Clocks clocks_;
  int running_ = 0;  // The number of tenants that have flights.
  double crowding_ = 0;
  Micros round_trip_{};
  double round_trips_ = 0;  // The number of samples so far.
};

}  // namespace infill
