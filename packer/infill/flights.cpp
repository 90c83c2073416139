#include "packer/infill/flights.hpp"

#include <algorithm>

#include "packer/infill/constants.hpp"

namespace infill {

void Flights::set_tenants(Tenants tenants) {
  accounts_.resize(tenants.size());
  for (TenantId id = 0; id < tenants.size(); ++id) {
    if (tenants[id].present && accounts_[id].exposure > Micros{}) continue;
    // The first guess weighs as much as one piece that was seen to run.
    const Micros piece = tuned::longest_piece;
    accounts_[id] = {
        .flights{}, .start{}, .lost = tuned::first_sensitivity * piece, .exposure = piece};
  }
}

void Flights::launch(TenantId id, const Flight& flight, Micros now) {
  Account& account = accounts_[id];
  account.flights.push_back(flight);
  account.time += flight.time;
  if (account.flights.size() > 1) return;
  account.start = clocks_ = clocks_at(now);
  account.began_idle = true;
  ++running_;
  crowding_ += flight.crowding;
}

Flights::Flight Flights::finish(TenantId id, Micros now) {
  Account& account = accounts_[id];
  clocks_ = clocks_at(now);
  if (account.flights.front().work > Micros{} && now < hangs_at(id)) learn(account, now);
  const Flight ended = account.flights.pop_front();
  const bool is_idle = account.flights.empty();
  // The sums go back to exactly 0, so that rounding errors do not pile up.
  account.time = is_idle ? Micros{} : account.time - ended.time;
  crowding_ += (is_idle ? 0 : account.flights.front().crowding) - ended.crowding;
  if (is_idle && --running_ == 0) crowding_ = 0;
  account.start = clocks_;
  account.began_idle = false;
  return ended;
}

void Flights::learn(Account& account, Micros now) noexcept {
  const Flight& flight = account.flights.front();
  const Micros late = now - account.start.now - flight.time;
  const Micros shared = clocks_.shared - account.start.shared;
  if (shared == Micros{}) {
    // A long segment's own noise would drown the round trip.
    if (!account.began_idle || flight.time > tuned::longest_segment) return;
    const double weight = std::max(1 / ++round_trips_seen_, tuned::memory);
    const Micros limit = (2 * round_trip_) + tuned::longest_piece;  // The host may have stalled.
    round_trip_ += weight * (std::clamp(late, Micros{}, limit) - round_trip_);
  } else if (learns_) {
    const double crowding = ((clocks_.crowded - account.start.crowded) / shared) - flight.crowding;
    const Micros lost =
        std::clamp(late - (account.began_idle ? round_trip_ : Micros{}), Micros{}, 0.9 * shared);
    // A brief overlap says little, and so replaces little of what was learnt.
    const double kept = 1 - (tuned::memory * std::min(1.0, shared / flight.time));
    account.lost = (kept * account.lost) + lost;
    account.exposure = (kept * account.exposure) + ((shared - lost) * crowding);
  }
}

Flights::Clocks Flights::clocks_at(Micros now) const noexcept {
  const Micros shared = running_ > 1 ? now - clocks_.now : Micros{};
  return {now, clocks_.shared + shared, clocks_.crowded + (crowding_ * shared)};
}

// Returns how much of its time alone the oldest segment should have run on the GPU. The host sees
// the end of the segment before it up to a round trip late, and this segment has run since.
Micros Flights::progress(TenantId id, Micros now) const noexcept {
  const Account& account = accounts_[id];
  const Clocks clocks = clocks_at(now);
  const Micros shared = clocks.shared - account.start.shared;
  const Micros elapsed = now - account.start.now + (account.began_idle ? Micros{} : round_trip_);
  if (shared <= Micros{}) return elapsed;
  const double crowding =
      ((clocks.crowded - account.start.crowded) / shared) - account.flights.front().crowding;
  return elapsed - shared + (shared / (1 + (sensitivity(id) * crowding)));
}

// If a segment is x us overdue, assume that x us remain.
Micros Flights::done(TenantId id, Micros now) const noexcept {
  const Account& account = accounts_[id];
  if (account.flights.empty() || runs_unknown_work(id)) return {};
  const Flight& flight = account.flights.front();
  const Micros run = progress(id, now);
  const Micros overdue = std::max(Micros{}, run - flight.time - round_trip_);
  return flight.work * std::max(0.0, (std::min(run, flight.time) - overdue) / flight.time);
}

Micros Flights::left(TenantId id, Micros now) const noexcept {
  const Account& account = accounts_[id];
  if (account.flights.empty()) return {};
  return account.time - std::min(progress(id, now), account.flights.front().time + round_trip_);
}

Micros Flights::hangs_at(TenantId id) const noexcept {
  const Account& account = accounts_[id];
  if (account.flights.empty()) return Micros::max();
  return account.start.now + (tuned::past_saving * account.flights.front().time) + tuned::patience;
}

double Flights::crowding_for(TenantId id) const noexcept {
  const Ring<Flight>& flights = accounts_[id].flights;
  return crowding_ - (flights.empty() ? 0 : flights.front().crowding);
}

}  // namespace infill
