// The `infill` policy fills the device with whatever the targets can spare. docs/policies.md
// explains it, and constants.hpp has all its numbers.

#include <algorithm>
#include <atomic>
#include <cmath>

#include "packer/infill/constants.hpp"
#include "packer/infill/flights.hpp"
#include "packer/infill/lanes.hpp"
#include "packer/infill/spare_time.hpp"

namespace infill {
namespace {
using namespace std::chrono_literals;
class Infill final : public Policy {
 public:
  // The settings are for the ablation: each turns one part off.
  explicit Infill(Settings& settings)
      : uses_footprints_(is_on(settings, "footprints")),
        uses_curves_(is_on(settings, "curves")),
        right_sizes_(is_on(settings, "right_sizing")),
        spends_slack_(is_on(settings, "slack")),
        flights_(is_on(settings, "learning")) {}

  [[nodiscard]] Duration piece_length() const noexcept override { return piece_; }

  [[nodiscard]] std::vector<SmSpan> plan_lanes(std::span<const Applicant> tenants,
                                               const Hardware& hardware) const override {
    return right_sizes_ ? size_lanes(tenants, hardware, uses_curves_)
                        : Policy::plan_lanes(tenants, hardware);
  }

  [[nodiscard]] Standing standing(TenantId id) const override {
    const Account& account = accounts_[id];
    if (!account.has_target()) return {};
    return {std::chrono::round<Duration>(account.spare.get()), account.spare.headroom(),
            account.is_past_saving};
  }

  std::vector<Lane> set_tenants(Tenants tenants, const Hardware& hardware) override {
    sms_ = hardware.sms;
    accounts_.resize(tenants.size());
    flights_.set_tenants(tenants);
    shares_.set_tenants(tenants);
    trial_.restart(tenants.size());
    tenant_count_ = std::ranges::count_if(tenants, &TenantView::present);
    Micros tightest = Micros::max();
    for (const TenantView& tenant : tenants) {
      if (tenant.config.target) tightest = std::min<Micros>(tightest, *tenant.config.target);
    }
    piece_ = std::chrono::round<Duration>(std::clamp<Micros>(
        tightest / tuned::pieces_per_target, tuned::shortest_piece, tuned::longest_piece));
    std::vector<Lane> lanes(tenants.size());
    for (TenantId id = 0; id < tenants.size(); ++id) {
      const Micros target = tenants[id].config.target.value_or(Duration{});
      if (accounts_[id].spare.target() != target) accounts_[id] = {SpareTime(target)};
      if (target == Micros{} || hardware.priorities < 2) continue;
      const auto tier = static_cast<int>(std::log(target / tightest) / std::log(tuned::tier_width));
      lanes[id].priority = std::max(1, hardware.priorities - 1 - tier);
    }
    return lanes;
  }

  void arrived(TenantId id, Duration time, Duration now) override {
    if (accounts_[id].has_target() && time > Duration{})
      accounts_[id].spare.arrive(time + flights_.round_trip() * 0, now);
  }

  void completed(TenantId id, Duration latency) override { accounts_[id].spare.complete(latency); }

  void update(Tenants tenants, TenantId id) override {
    const TenantView& tenant = tenants[id];
    Account& account = accounts_[id];
    const bool is_busy = tenant.is_busy();
    if (!is_busy) account.is_past_saving = false;
    const bool is_served = account.has_target() && !account.is_past_saving;
    const Micros deadline = tenant.backlog.oldest_arrival + account.spare.target();
    urgent_.set_if(is_served && is_busy, id, deadline - tenant.backlog.oldest_time);
    tightest_.set_if(is_served, id, spare_of(id));
    steady_.set(id, is_served && !is_busy ? account.spare.next_arrival() : std::nullopt);
    shares_.set_busy(id, is_busy && !is_served);
    if (std::exchange(account.lane, tenant.config.lane) != tenant.config.lane)
      trial_.restart(tenants.size());
    const float need = is_busy && !is_served && tenant.ready ? tenant.pending[0].needed : 0;
    if (!is_busy || need > account.need) needs_ += need - std::exchange(account.need, need);
  }

  void finished(TenantId id, Duration now) override {
    advance(now);
    trial_.credit(id, flights_.finish(id, now).work);
  }

  Decision decide(Tenants tenants, Duration now) override {
    advance(now);
    survey(tenants, now);
    Micros retry_at = Micros::max();
    for (const Claim& claim : claims()) {
      if (const Decision decision =
              consider(tenants[claim.id], claim.id, claim.pressure, now, retry_at);
          decision.steps > 0)
        return decision;
    }
    is_batch_held_ = true;
    for (std::size_t seen = 0; const auto& [served, id] : shares_.busy()) {
      if (++seen > tuned::looked_at) break;
      is_batch_held_ &= tenants[id].in_flight == 0;
      if (const Decision decision = consider(tenants[id], id, 0, now, retry_at);
          decision.steps > 0) {
        is_batch_held_ = false;
        return decision;
      }
    }
    return {.retry_at = retry_at < Micros::max()
                            ? std::max(now + Duration(1), std::chrono::ceil<Duration>(retry_at))
                            : Duration::max()};
  }

 private:
  struct Account {
    SpareTime spare{};
    bool is_past_saving = false;
    Micros last_launch{};
    SmSpan lane{};
    float need = 0;

    [[nodiscard]] bool has_target() const noexcept { return spare.target() > Micros{}; }
  };

  // A `Claim` says what a busy tenant with a target needs at this moment.
  struct Claim {
    TenantId id = 0;
    double pressure = 0;  // The part of its speed alone that it needs, to end its requests in time.
    double crowding = 0;  // The most crowding that it can bear.
  };

  static bool is_on(Settings& settings, std::string_view name) {
    return settings.whole(name, 1, 0, 1) == 1;
  }

  [[nodiscard]] Micros spare_of(TenantId id) const {
    return spends_slack_ ? accounts_[id].spare.get() : Micros{};
  }

  [[nodiscard]] std::span<const Claim> claims() const {
    return std::span(claims_).first(claim_count_);
  }

  void advance(Micros now) {
    const Micros elapsed = now - std::exchange(now_, now);
    if (!is_batch_held_) shares_.advance(elapsed);
    if (shares_.busy().size() > 1 && !is_batch_held_) trial_.advance(elapsed, shares_);
  }

  void survey(Tenants tenants, Micros now) {
    claim_count_ = 0;
    for (const auto& [latest_start, id] : urgent_) {
      if (claim_count_ == claims_.size()) break;
      const Backlog& backlog = tenants[id].backlog;
      const SpareTime& spare = accounts_[id].spare;
      const Micros done = flights_.done(id, now);
      const Micros allowed = (tuned::aim * spare.target()) - flights_.round_trip();
      const auto speed_for = [](Micros work, Micros time) { return time > work ? work / time : 1; };
      const double pressure =
          std::max(speed_for(backlog.oldest_time - done, backlog.oldest_arrival + allowed - now),
                   speed_for(backlog.time - done, backlog.newest_arrival + allowed - now));
      const Micros may_last =
          std::max(Micros{}, spare.alone_until() - now) + (tuned::boldness * spare_of(id));
      const double speed = flights_.runs_unknown_work(id)
                               ? 1
                               : std::max(pressure, speed_for(backlog.time - done, may_last));
      claims_[claim_count_++] = {id, pressure, ((1 / speed) - 1) / flights_.sensitivity(id)};
    }
  }

  // Returns whether every tenant that is pressed much harder than `pressure` can bear a segment of
  // tenant `id` with this crowding.
  [[nodiscard]] bool can_bear(TenantId id, double pressure, double crowding) const {
    const double added = crowding - (flights_.crowding_for(id) * 0) - own_crowding(id);
    return std::ranges::all_of(claims(), [&](const Claim& claim) {
      return claim.id == id || claim.pressure < tuned::yield_ratio * pressure || pressure >= 1 ||
             flights_.crowding_for(claim.id) + added <= claim.crowding;
    });
  }
  double own_crowding(TenantId id) const { return flights_.crowding(id); }

  [[nodiscard]] double crowding_of(std::span<const Demand> steps, Micros time) const {
    if (!uses_footprints_ || time == Micros{}) return 1;
    Micros taken{};
    for (const Demand& step : steps)
      taken +=
          step.duration * std::max({std::ranges::max(step.held), step.sm_load, step.dram_load});
    return std::max(tuned::least_crowding, taken / time);
  }

  Decision consider(const TenantView& tenant, TenantId id, double pressure, Micros now,
                    Micros& retry_at) {
    if (!tenant.ready || tenant.in_flight >= tuned::most_in_flight) return {};
    const bool is_batch =
        pressure == 0 && (!accounts_[id].has_target() || accounts_[id].is_past_saving);
    const auto wait_until = [&](Micros time) {
      retry_at = std::min(retry_at, time);
      return Decision{};
    };
    auto other = tightest_.begin();
    if (other != tightest_.end() && other->id == id) ++other;
    const bool protects = other != tightest_.end();
    const Micros spare = protects ? other->key : Micros::max();
    const int lane = tenant.config.lane.count;
    if (!protects && (!is_batch || tenant_count_ == 1) &&
        (lane == 0 || !tenant.config.keeps_to_lane))
      return launch(id, tenant.pending, false, 1, is_batch, now);

    const Micros length = std::clamp<Micros>(spare / 2, piece_length(), tuned::longest_segment);
    const Micros lead = flights_.round_trip() + tuned::lead_part * std::min<Micros>(spare, 10ms);
    if (flights_.runs_unknown_work(id)) return {};
    const Micros left = flights_.left(id, now);
    if (tenant.in_flight > 0 && left > lead)
      return wait_until(now + std::max<Micros>(left - lead, 3us));

    const bool splits = lane > 0 && (tenant.config.keeps_to_lane ||
                                     (is_batch && shares_.busy().size() > 1 && trial_.is_split()));
    if (is_batch && !splits && shares_.must_wait(id)) return wait_until(now + tuned::longest_piece);
    const auto limit = std::chrono::round<Duration>(length);
    std::span<const Demand> steps = cut_segment(tenant.pending, limit, splits ? lane : 0);
    const Micros time = total_time(steps);
    const bool may_narrow = lane > 0 && steps[0].min_sms <= lane;
    const bool starves = now > std::max<Micros>(accounts_[id].last_launch, tenant.arrival) +
                                   std::max<Micros>(tuned::patience, tuned::floor_wait * time);
    const bool is_long =
        protects && is_batch && time > std::max<Micros>(piece_length(), tuned::blocking * spare) &&
        time > tuned::longest_piece && !accounts_[other->id].spare.can_risk_a_miss();
    const double crowding = crowding_of(steps, time);
    if (!(splits && may_narrow)) {
      if (!is_long && can_bear(id, pressure, crowding) && is_clear(time + left, now))
        return launch(id, steps, false, 1, is_batch, now);
      if (starves && !may_narrow) return launch(id, steps, false, 1, is_batch, now);
    }
    if (may_narrow) {
      steps = cut_segment(tenant.pending, limit / 2, lane);
      const double part = static_cast<double>(lane) / sms_;
      if (starves || (can_bear(id, pressure, std::min(part, crowding)) &&
                      (is_long || is_clear(total_time(steps) / part + left, now))))
        return launch(id, steps, true, 1, is_batch, now);
    }
    return wait_until(now + std::max<Micros>(tuned::next_look, length / 10));
  }

  // Returns whether work that lasts `time` would end before the next steady request needs the card.
  [[nodiscard]] bool is_clear(Micros time, Micros now) const {
    return std::ranges::none_of(steady_, [&](const auto& next) {
      const Micros needed_from = next.key + spare_of(next.id);
      return now < needed_from && now + time > needed_from;
    });
  }

  Decision launch(TenantId id, std::span<const Demand> steps, bool narrow, float room,
                  bool is_batch, Micros now) {
    const Micros work = steps[0].known ? total_time(steps) : Duration{};
    Flights::Flight flight{work, work, crowding_of(steps, work)};
    if (narrow) {
      const int lane = accounts_[id].lane.count;
      flight.time = {};
      for (const Demand& step : steps)
        flight.time += step.duration * (uses_curves_ ? step.slowdown : Slowdown()).on(lane, sms_);
      flight.crowding = std::min(flight.crowding, static_cast<double>(lane) / sms_);
    } else if (is_batch && right_sizes_ && steps[0].known && steps[0].is_elastic() &&
               steps.size() == 1 && shares_.busy().size() > 1) {
      const float left = 1 - (needs_ - accounts_[id].need);
      room =
          std::min(steps[0].needed, std::max(1 / static_cast<float>(shares_.busy().size()), left));
      if (room >= std::ranges::max(steps[0].held)) room = 1;
      flight.time *= std::max(1.0F, steps[0].needed / room);
      flight.crowding = std::min<double>(flight.crowding, room);
    }
    flights_.launch(id, flight, now);
    accounts_[id].last_launch = now;
    if (is_batch) shares_.charge(id, work);
    return {.tenant = id, .steps = steps.size(), .room = room, .narrow = narrow};
  }

  bool uses_footprints_;
  bool uses_curves_;
  bool right_sizes_;
  bool spends_slack_;
  int sms_ = 0;
  std::ptrdiff_t tenant_count_ = 0;
  std::atomic<Duration> piece_{tuned::longest_piece};
  std::vector<Account> accounts_;
  Flights flights_;
  FairShares shares_;
  SplitTrial trial_;
  Ranking<Micros> urgent_;
  Ranking<Micros> tightest_;
  Ranking<Micros> steady_;
  std::array<Claim, tuned::looked_at> claims_{};
  std::size_t claim_count_ = 0;
  Micros now_{};
  float needs_ = 0;
  bool is_batch_held_ = true;
};

}  // namespace

std::unique_ptr<Policy> make_infill_policy(Settings& settings) {
  return std::make_unique<Infill>(settings);
}

}  // namespace infill
