#pragma once

#include <array>
#include <vector>

#include "packer/infill/flights.hpp"
#include "packer/infill/lane_sizes.hpp"
#include "packer/infill/spare_time.hpp"

namespace infill {

/// Says what the tenants with targets can bear beside them. Other work may crowd a busy tenant as
/// long as its requests still end in time, and its queue would empty no more than its spare time
/// later than it would have alone.
class Targets {
 public:
  /// A `Claim` says what a busy tenant with a target needs at this moment.
  struct Claim {
    TenantId id = 0;
    double pressure = 0;  ///< The part of its speed alone that it needs to end its requests in time.
    double crowding = 0;  ///< The most crowding of all flights, with its own, that it can bear.
    Micros delay{};  ///< The most by which other work may yet delay it.
  };

  Targets(const Flights& flights, bool spends_slack) : flights_(flights), spends_slack_(spends_slack) {}

  void set_tenants(Tenants tenants) {
    accounts_.resize(tenants.size());
    for (TenantId id = 0; id < tenants.size(); ++id) {
      const Micros target = tenants[id].config.target.value_or(Duration{});
      if (accounts_[id].spare.target() != target) accounts_[id] = {SpareTime(target)};
    }
  }

  [[nodiscard]] SpareTime& of(TenantId id) noexcept { return accounts_[id].spare; }

  /// Returns whether the tenant has a target and is not past saving. All others are batch work.
  [[nodiscard]] bool protects(TenantId id) const noexcept {
    return accounts_[id].spare.target() > Micros{} && !accounts_[id].given_up_at;
  }

  [[nodiscard]] Standing standing(TenantId id) const noexcept {
    if (!protects(id)) return {.is_past_saving = accounts_[id].given_up_at.has_value()};
    return {std::chrono::round<Duration>(spare(id)), accounts_[id].spare.headroom(), flights_.sensitivity(id)};
  }

  /// `is_active` says whether the tenant has work that is running or could run.
  void update(TenantId id, const Backlog& backlog, bool is_active) {
    Account& account = accounts_[id];
    if (!is_active) account.given_up_at.reset();
    const Micros latest_start = backlog.oldest_arrival + account.spare.target() - backlog.oldest_time;
    const auto next = protects(id) && !is_active ? account.spare.next_arrival() : std::nullopt;
    busy_.set_if(protects(id) && is_active, id, latest_start);
    by_spare_.set_if(protects(id), id, spare(id));
    steady_.set_if(next.has_value(), id, next.value_or(Micros{}) + spare(id));
  }

  /// Gives up on a tenant with a target that is hung or far behind, or takes it back. Returns whether
  /// it did either, in which case `update` must follow.
  bool judge(TenantId id, const Backlog& backlog, Micros now) noexcept {
    auto& [spare, given_up_at, excused] = accounts_[id];
    if (spare.target() == Micros{}) return false;
    const Micros age = now - backlog.oldest_arrival;
    const bool is_hung = age > spare.target() && flights_.is_hung(id, now);
    if (!given_up_at) {
      excused = std::min(excused, age);
      if (is_hung || age > excused + (tuned::hopeless * spare.target()) + tuned::patience) given_up_at = now;
      return given_up_at.has_value();
    }
    const bool would_keep_up = spare.alone_until() < now + spare.target();
    if (is_hung || (age > spare.target() && !(would_keep_up && now > *given_up_at + tuned::probation))) return false;
    given_up_at.reset();
    excused = age;
    return true;
  }

  /// Returns the claims of the busy tenants that have the least time to lose, and keeps them for
  /// `can_bear`. As an approximation, a claim counts only the oldest and newest requests.
  std::span<const Claim> survey(Tenants tenants, Micros now) noexcept {
    std::size_t count = 0;
    for (auto entry = busy_.begin(); entry != busy_.end() && count < storage_.size(); ++entry) {
      const TenantId id = entry->id;
      const Backlog& backlog = tenants[id].backlog;
      const SpareTime& tenant = accounts_[id].spare;
      const Micros done = flights_.done(id, now);
      const auto speed_for = [&](Micros work, Micros end) {
        return end - now > work - done ? std::max(0.0, (work - done) / (end - now)) : 1;
      };
      const Micros allowed = (tuned::aim * tenant.target()) - flights_.round_trip();
      const double pressure = std::max(speed_for(backlog.oldest_time, backlog.oldest_arrival + allowed),
                                       speed_for(backlog.time, backlog.newest_arrival + allowed));
      const Micros latest_end = std::max(tenant.alone_until(), now) + (tuned::boldness * spare(id));
      const bool needs_all = !spends_slack_ || flights_.runs_unknown_work(id);
      const double speed = needs_all ? 1 : std::max(pressure, speed_for(backlog.time, latest_end));
      const double bearable = speed < 1 ? ((1 / speed) - 1) / flights_.sensitivity(id) : 0;
      const Micros delay = std::min(std::min<Micros>(latest_end, backlog.newest_arrival + allowed) - backlog.time,
 backlog.oldest_arrival + allowed - backlog.oldest_time) + done - now;
      storage_[count++] = {id, pressure, flights_.crowding(id) + bearable, delay};
    }
    return claims_ = std::span(storage_).first(count);
  }

  /// Returns whether a flight of tenant `id` may go beside the busy tenants. The tenant yields only
  /// to those under much more than its own `pressure`, which is 0 for batch work.
  [[nodiscard]] bool can_bear(TenantId id, double pressure, const Flight& flight) const noexcept {
    const double total = flights_.crowding() - flights_.crowding(id) + flight.crowding;
    return std::ranges::all_of(claims_, [&](const Claim& other) {
      if (other.id == id || other.pressure < tuned::yield_ratio * pressure) return true;
      // A long flight goes on after the requests that are here now, and delays later ones too.
      const double slowing = flights_.sensitivity(other.id) * flight.crowding;
      const Micros delay = (flight.time - tuned::free_part * tuned::longest_piece) * std::min(1.0, tuned::worst * slowing / (1 + slowing));
      return total <= other.crowding && delay <= other.delay;
    });
  }

  /// Returns whether `tenant` could bear the flight if its next request came now, with the other flights
  /// that are in the way. A first flight is always bearable, unless it is too long.
  [[nodiscard]] bool could_bear(TenantId tenant, TenantId id, const Flight& flight) const noexcept {
    double others = flights_.crowding() - flights_.crowding(id);
    for (const Claim& claim : claims_) others -= flights_.crowding(claim.id);
    const double total = others + flight.crowding;
    return others < tuned::least_crowding / 2 || !would_break(standing(tenant), tuned::crowd_step * flight.time * std::max(1.0, total), total);
  }

  /// Returns the tenant with the least spare time other than `id`, or null if there is none.
  [[nodiscard]] const Ranking<Micros>::Entry* tightest_but(TenantId id) const noexcept {
    const auto other = std::ranges::find_if(by_spare_, [&](auto& entry) { return entry.id != id; });
    return other == by_spare_.end() ? nullptr : &*other;
  }

  /// Returns when the next request that is known to come needs the device to be clear. One that is
  /// late is not waited for, since its tenant may have stopped.
  [[nodiscard]] Micros clear_by(Micros now) const noexcept {
    const auto next = std::ranges::lower_bound(steady_, now, {}, &Ranking<Micros>::Entry::key);
    return next == steady_.end() ? Micros::max() : next->key;
  }

 private:
  struct Account {
    SpareTime spare{};
    std::optional<Micros> given_up_at{};  // When the tenant was found to be past saving, if it is.
    Micros excused{};  // The age of its backlog when it was taken back, which is not held against it.
  };

  [[nodiscard]] Micros spare(TenantId id) const noexcept {
    return spends_slack_ ? accounts_[id].spare.get() : Micros{};
  }

  const Flights& flights_;
  bool spends_slack_;
  std::vector<Account> accounts_;
  Ranking<Micros> busy_;      // The busy tenants, by when they must go on to end in time.
  Ranking<Micros> by_spare_;  // All protected tenants, by their spare time.
  Ranking<Micros> steady_;    // The idle tenants with steady arrivals, by their `clear_by`.
  std::array<Claim, tuned::looked_at> storage_{};
  std::span<const Claim> claims_;
};

}  // namespace infill
