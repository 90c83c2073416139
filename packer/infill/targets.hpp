#pragma once

#include <array>
#include <vector>

#include "packer/infill/flights.hpp"
#include "packer/infill/lane_sizes.hpp"
#include "packer/infill/spare_time.hpp"

namespace infill {

/// Says what the tenants with targets can bear beside them. Other work may crowd a busy tenant as
/// long as its requests still end in time, and sharing until its queue is empty would delay that by
/// no more than its spare time.
class Targets {
 public:
  /// A `Claim` says what a busy tenant with a target needs at this moment.
  struct Claim {
    TenantId id = 0;
    double pressure =
        0;  ///< The part of its speed alone that it needs to end its requests in time.
    double crowding = 0;  ///< The most crowding of all flights, with its own, that it can bear.
    Micros delay{};       ///< The most by which other work may yet delay it.
  };

  Targets(const Flights& flights, bool spends_slack)
      : flights_(flights), spends_slack_(spends_slack) {}

  void set_tenants(Tenants tenants) {
    accounts_.resize(tenants.size());
    for (TenantId id = 0; id < tenants.size(); ++id) {
      const Micros target = tenants[id].config.target.value_or(Duration{});
      if (accounts_[id].spare.target() != target) accounts_[id] = {SpareTime(target)};
    }
  }

  void arrive(TenantId id, Micros time, Micros now) noexcept {
    Account& account = accounts_[id];
    if (account.spare.target() > Micros{} && time > Micros{})
      account.spare.arrive(time, flights_.round_trip(), now);
    account.met_long_step |= now < long_step_until_;
  }

  void complete(TenantId id, Micros latency) noexcept {
    accounts_[id].spare.complete(latency, accounts_[id].met_long_step);
  }

  /// Returns whether the step would break the target of `tenant` on the whole device.
  [[nodiscard]] bool is_long_for(TenantId tenant, const Demand& step, Micros now) const noexcept {
    return step.duration > tuned::longest_piece && !accounts_[tenant].spare.is_dormant(now) &&
           is_too_long(step, standing(tenant));
  }

  /// Returns whether such a step may go, since such steps have so far caused few of its misses.
  [[nodiscard]] bool can_risk(TenantId tenant) const noexcept {
    return accounts_[tenant].spare.can_risk_long_steps();
  }

  /// Notes that such a step runs until `end`, and so is to blame for misses.
  void risk(Micros end) noexcept { long_step_until_ = std::max(long_step_until_, end); }

  /// Returns whether the tenant has a target and is not past saving. All others are batch work.
  [[nodiscard]] bool protects(TenantId id) const noexcept {
    return accounts_[id].spare.target() > Micros{} && !accounts_[id].given_up_at;
  }

  [[nodiscard]] Standing standing(TenantId id) const noexcept {
    if (!protects(id)) return {.is_past_saving = accounts_[id].given_up_at.has_value()};
    return {std::chrono::round<Duration>(
                std::max(spare(id), tuned::least_spare * accounts_[id].spare.target())),
            accounts_[id].spare.headroom(), accounts_[id].spare.load(), flights_.sensitivity(id)};
  }

  /// `is_active` says whether the tenant has work that is running or could run.
  void update(TenantId id, const Backlog& backlog, bool is_active) {
    Account& account = accounts_[id];
    if (!is_active) account.given_up_at.reset();
    account.met_long_step &= is_active;
    const Micros latest_start =
        backlog.oldest_arrival + account.spare.target() - backlog.oldest_time;
    const auto next = protects(id) && !is_active ? account.spare.next_arrival() : std::nullopt;
    busy_.set_if(protects(id) && is_active, id, latest_start);
    by_spare_.set_if(protects(id), id, spare(id));
    steady_.set_if(next.has_value(), id, next.value_or(Micros{}) + spare(id));
  }

  /// Gives up on a tenant with a target that is hung or far behind, or takes it back. Returns
  /// whether it did either, in which case `update` must follow.
  bool judge(TenantId id, const Backlog& backlog, Micros now) noexcept {
    auto& [spare, given_up_at, excused, met_long_step] = accounts_[id];
    if (spare.target() == Micros{}) return false;
    const Micros age = now - backlog.oldest_arrival;
    const bool is_hung = age > spare.target() && flights_.is_hung(id, now);
    if (!given_up_at) {
      excused = std::min(excused, age);
      if (is_hung || age > excused + (tuned::hopeless * spare.target()) + tuned::patience)
        given_up_at = now;
      return given_up_at.has_value();
    }
    const bool would_keep_up = spare.alone_until() < now + spare.target();
    if (is_hung ||
        (age > spare.target() && !(would_keep_up && now > *given_up_at + tuned::probation)))
      return false;
    given_up_at.reset();
    excused = age;
    return true;
  }

  /// Returns the claims of the busy tenants that have the least time to lose, and keeps them for
  /// `can_bear`. As an approximation, a claim counts only the oldest and newest requests.
  std::span<const Claim> survey(Tenants tenants, Micros piece, Micros now) noexcept {
    std::size_t count = 0;
    for (auto entry = busy_.begin(); entry != busy_.end() && count < storage_.size(); ++entry) {
      const TenantId id = entry->id;
      const Backlog& backlog = tenants[id].backlog;
      const SpareTime& tenant = accounts_[id].spare;
      const Micros done = flights_.done(id, now);
      // Returns the part of its speed alone at which its requests would each end within `latency`.
      const auto speed_within = [&](Micros latency) {
        const auto speed = [&](Micros work, Micros arrival) {
          const Micros time = arrival + latency - flights_.round_trip() - now;
          return time > work - done ? std::max(0.0, (work - done) / time) : 1;
        };
        return std::max(speed(backlog.oldest_time, backlog.oldest_arrival),
                        speed(backlog.time, backlog.newest_arrival));
      };
      const Micros left = std::max<Micros>(backlog.time - done, Duration(1));
      const Micros slack = tenant.allowed() - flights_.round_trip() + done - now +
                           std::min(backlog.oldest_arrival - backlog.oldest_time,
                                    backlog.newest_arrival - backlog.time);
      const Micros delay = flights_.runs_unknown_work(id)
                               ? Micros{}
                               : std::min(slack, (tuned::boldness * spare(id)) + piece);
      const double slowing =
          std::max(0.0, std::min((spends_slack_ ? tenant.may_lose() : Micros{}) / left,
                                 delay > Micros{} ? (1 / speed_within(tenant.allowed())) - 1 : 0));
      storage_[count++] = {id, speed_within(tuned::aim * tenant.target()),
                           flights_.crowding(id) + (slowing / flights_.sensitivity(id)), delay};
    }
    return claims_ = std::span(storage_).first(count);
  }

  /// Returns whether a flight of tenant `id` may go beside the busy tenants. The tenant yields only
  /// to those under much more than its own `pressure`, which is 0 for batch work.
  [[nodiscard]] bool can_bear(TenantId id, double pressure, const Flight& flight) const noexcept {
    const double total = flights_.crowding() - flights_.crowding(id) + flight.crowding;
    return std::ranges::all_of(claims_, [&](const Claim& other) {
      if (other.id == id || other.pressure < tuned::yield_ratio * pressure) return true;
      // A flight may go on after the requests that are here now, and delays later ones too.
      const double slowing = flights_.sensitivity(other.id) * flight.crowding;
      const Micros delay = flight.time * (tuned::caution * slowing / (1 + slowing));
      return total <= other.crowding && delay <= other.delay;
    });
  }

  /// Returns whether `tenant` could bear the flight if its next request came now, with the other
  /// flights that are in the way. A first flight is always bearable, unless it is too long.
  [[nodiscard]] bool could_bear(TenantId tenant, TenantId id, const Flight& flight) const noexcept {
    double others = flights_.crowding() - flights_.crowding(id);
    for (const Claim& claim : claims_) others -= flights_.crowding(claim.id);
    const double total = others + flight.crowding;
    return others < tuned::least_crowding / 2 ||
           !would_break(standing(tenant), flight.time * std::max(1.0, total), total);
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
    Micros
        excused{};  // The age of its backlog when it was taken back, which is not held against it.
    bool met_long_step = false;  // Whether a long step has been in its way since it was last idle.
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
  Micros long_step_until_{};
};

}  // namespace infill
