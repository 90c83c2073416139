// The `infill` policy fills the device with whatever the targets can spare. This file decides on
// each segment: its length, its moment and its lane. docs/policies.md explains the policy on one
// page.

#include <atomic>
#include <ranges>

#include "packer/infill/lane_sizes.hpp"
#include "packer/infill/split_trial.hpp"
#include "packer/infill/targets.hpp"

namespace infill {
namespace {

class Infill final : public Policy {
 public:
  // The settings are for the ablation: each turns one part off.
  explicit Infill(Settings& settings)
      : uses_footprints_(is_on(settings, "footprints")),
        uses_curves_(is_on(settings, "curves")),
        right_sizes_(is_on(settings, "right_sizing")),
        flights_(is_on(settings, "learning")),
        targets_(flights_, is_on(settings, "slack")) {}

  [[nodiscard]] Duration piece_length() const noexcept override { return piece_; }
  [[nodiscard]] Standing standing(TenantId id) const override { return targets_.standing(id); }

  [[nodiscard]] std::vector<SmSpan> plan_lanes(std::span<const Applicant> tenants,
                                               const Hardware& hardware) const override {
    if (!right_sizes_) return Policy::plan_lanes(tenants, hardware);
    if (uses_curves_) return size_lanes(tenants, hardware);
    std::vector<Applicant> without_curves(tenants.begin(), tenants.end());
    for (Applicant& tenant : without_curves) {
      for (Demand& step : tenant.work) step.slowdown = {};
    }
    return size_lanes(without_curves, hardware);
  }

  std::vector<Lane> set_tenants(Tenants tenants, const Hardware& hardware) override {
    sms_ = hardware.sms;
    tenant_count_ = std::ranges::count_if(tenants, &TenantView::present);
    accounts_.resize(tenants.size());
    flights_.set_tenants(tenants);
    targets_.set_tenants(tenants);
    shares_.set_tenants(tenants);
    trial_.restart(tenants.size());
    Ranking<Micros> targets;
    for (TenantId id = 0; id < tenants.size(); ++id) targets.set(id, tenants[id].config.target);
    Micros tier = targets.empty() ? Micros::max() : targets.front().key;
    piece_ = std::chrono::round<Duration>(std::clamp<Micros>(
        tier / tuned::pieces_per_target, tuned::shortest_piece, tuned::longest_piece));
    // Batch work has priority 0. Targets take the others from the top, one for each tier.
    std::vector<Lane> lanes(tenants.size());
    for (int priority = hardware.priorities - 1; const auto& [target, id] : targets) {
      if (target > tuned::tier_width * tier && priority > 1) {
        tier = target;
        --priority;
      }
      lanes[id].priority = priority;
    }
    return lanes;
  }

  void arrived(TenantId id, Duration time, Duration now) override {
    targets_.arrive(id, time, now);
  }
  void completed(TenantId id, Duration latency) override { targets_.complete(id, latency); }

  void update(Tenants tenants, TenantId id) override {
    const TenantView& tenant = tenants[id];
    const bool is_active = tenant.ready || tenant.in_flight > 0;
    targets_.update(id, tenant.backlog, is_active);
    const bool is_batch = is_active && !targets_.protects(id) && !flights_.is_hung(id, now_);
    shares_.set_busy(id, is_batch);

    Account& account = accounts_[id];
    const int lane = tenant.config.keeps_to_lane ? 0 : tenant.config.lane.count;
    if (lane != account.lane) trial_.restart(tenants.size());
    lane_sms_ += lane - std::exchange(account.lane, lane);
    busy_lane_sms_ -= std::exchange(account.busy_lane, is_batch ? lane : 0);
    busy_lane_sms_ += account.busy_lane;
    const float next = tenant.ready ? tenant.pending[0].needed : 0;
    const double need = is_batch ? std::max<double>(account.need, next) : 0;
    needs_ += need - std::exchange(account.need, need);
  }

  void finished(TenantId id, Duration now) override {
    advance(now);
    flights_.finish(id, now);
  }

  Decision decide(Tenants tenants, Duration now) override {
    advance(now);
    retry_at_ = Micros::max();
    rationed_.reset();
    for (const Targets::Claim& claim : targets_.survey(tenants, piece_length(), now)) {
      if (targets_.judge(claim.id, tenants[claim.id].backlog, now))
        return decide_again(tenants, claim.id, now);
      if (const auto decision = consider(tenants[claim.id], claim.id, claim.pressure))
        return *decision;
    }
    batch_runs_ = false;
    for (std::size_t count = 0; const auto [served, id] : shares_.busy()) {
      if (++count > tuned::looked_at) break;
      if (targets_.judge(id, tenants[id].backlog, now) || flights_.is_hung(id, now))
        return decide_again(tenants, id, now);
      const auto decision = consider(tenants[id], id, 0);
      batch_runs_ |= decision || tenants[id].in_flight > 0;
      if (decision) return *decision;
    }
    if (rationed_) shares_.write_off(*std::exchange(rationed_, std::nullopt));
    if (retry_at_ == Micros::max()) return {};
    return {.retry_at = std::chrono::ceil<Duration>(retry_at_)};
  }

 private:
  struct Account {
    Micros last_launch{};
    std::optional<Demand>
        long_wave{};    // Its latest step, if that is one long wave on the whole device.
    int lane = 0;       // The SMs of the lane that this policy planned for the tenant.
    int busy_lane = 0;  // The same while the tenant is busy, and 0 while it is not.
    double need = 0;    // The most that its elastic kernels have needed since it became busy.
  };

  static bool is_on(Settings& settings, std::string_view name) {
    return settings.whole(name, 1, 0, 1) == 1;
  }

  Decision decide_again(Tenants tenants, TenantId changed, Duration now) {
    update(tenants, changed);
    return decide(tenants, now);
  }

  void advance(Micros now) {
    const Micros elapsed = now - std::exchange(now_, now);
    if (batch_runs_) shares_.advance(elapsed);
    if (batch_runs_ && could_split()) trial_.advance(elapsed, now, shares_, flights_);
    if (!could_split()) trial_.interrupt();
  }

  // An idle tenant's lane would go to waste, so a split needs three quarters of the lanes' SMs
  // busy.
  [[nodiscard]] bool could_split() const noexcept {
    return shares_.busy().size() > 1 && busy_lane_sms_ > 0 && 4 * busy_lane_sms_ >= 3 * lane_sms_;
  }

  std::nullopt_t hold(Micros time) noexcept {
    retry_at_ = std::min(retry_at_, now_ + time);
    return std::nullopt;
  }

  // Launches the tenant's next segment, if it may go now.
  std::optional<Decision> consider(const TenantView& tenant, TenantId id, double pressure) {
    if (!tenant.ready) return std::nullopt;
    const bool is_batch = !targets_.protects(id);
    const auto* const tightest = targets_.tightest_but(id);
    const int lane = tenant.config.lane.count;
    const bool has_own_lane = lane > 0 && tenant.config.keeps_to_lane;
    // With no one to make way for, a request goes whole, since every cut opens a gap.
    if (tightest == nullptr && !has_own_lane &&
        (!is_batch || (tenant_count_ == 1 && tenant.pending[0].known)))
      return launch(id, tenant.pending, flight_of(tenant.pending, 0), 0);

    // Launched work cannot be taken back, so each segment goes just before it is needed.
    const Micros spare = std::min<Micros>(tightest != nullptr ? tightest->key : Micros::max(),
                                          2 * tuned::longest_whole);
    if (flights_.runs_unknown_work(id) || tenant.in_flight >= tuned::most_in_flight)
      return std::nullopt;
    const bool must_be_exact =
        tightest != nullptr || tenant.pending[0].duration > tuned::longest_piece;
    const Micros early = tuned::early_launch *
                         (must_be_exact ? std::min<Micros>(spare, tuned::longest_segment) : spare);
    const Micros left = flights_.left(id, now_);
    if (left - early > Micros(1)) return hold(left - early);

    const bool splits = has_own_lane || (lane > 0 && could_split() && trial_.is_split());
    const bool goes_whole = !splits && tenant.pending_time < spare / 2;
    const auto length = goes_whole ? Duration::max()
                                   : std::chrono::round<Duration>(std::clamp<Micros>(
                                         spare / 2, piece_length(), tuned::longest_segment));
    const auto steps = cut_segment(tenant.pending, length, splits ? lane : 0);
    const Flight whole = flight_of(steps, 0);
    const bool may_narrow = lane > 0 && steps[0].min_sms <= lane;
    const Micros waited = now_ - std::max<Micros>(accounts_[id].last_launch, tenant.arrival);
    const bool starves =
        waited > std::max<Micros>(tuned::patience, tuned::longest_wait * whole.work);
    // Waiting helps no tenant that has its own SMs, or its own part of each SM.
    const bool is_apart = splits || (is_batch && room_for(id, steps[0]) < 1 &&
                                     accounts_[shares_.busy().front().id].need > 0);
    if (is_batch && !is_apart && !starves && shares_.must_wait(id))
      return hold(tuned::longest_piece);

    if (const Micros wait = is_batch && !starves && !(splits && may_narrow)
                                ? room_in(id, steps[0]) - early
                                : Micros{};
        wait > Micros(1))
      return hold(wait);

    // The segment goes on the whole device if the targets can bear that, and else on its lane.
    const bool is_long =
        is_batch && tightest != nullptr && targets_.is_long_for(tightest->id, steps[0], now_);
    const auto is_bearable = [&](const Flight& flight) {
      if (!targets_.can_bear(id, pressure, flight)) return false;
      if (!is_batch || tightest == nullptr) return true;
      return targets_.could_bear(tightest->id, id, flight) &&
             now_ + left + flight.time <= targets_.clear_by(now_);
    };
    const Micros next_look = piece_length() / tuned::looks_per_piece;
    if (is_long && !starves && !targets_.can_risk(tightest->id)) {
      rationed_ = rationed_.value_or(id);
      return hold(piece_length());
    }
    if (may_narrow ? !splits && !is_long && is_bearable(whole) : starves || is_bearable(whole)) {
      if (is_long) targets_.risk(now_ + left + whole.time);
      return launch(id, steps, whole, 0);
    }
    if (may_narrow) {
      const auto fewer =
          splits && tightest == nullptr ? steps : cut_segment(steps, length / 2, lane);
      const Flight narrow = flight_of(fewer, lane);
      if (is_long) targets_.risk(now_ + left + narrow.time);
      if (starves || is_long || is_bearable(narrow)) return launch(id, fewer, narrow, lane);
    }
    return hold(next_look);
  }

  // Returns how long it will be until a long kernel fits beside the other tenants' long kernels. On
  // the GPU it would wait at the head of the line, and hold up every kernel behind it.
  [[nodiscard]] Micros room_in(TenantId id, const Demand& step) const {
    Micros wait{};
    if (!is_one_long_wave(step) || shares_.busy().size() < 3) return wait;
    for (const auto& [served, other] : shares_.busy() | std::views::take(tuned::looked_at)) {
      const std::optional<Demand>& resident = accounts_[other].long_wave;
      if (other != id && resident && !fit_together(step, *resident))
        wait = std::max(wait, flights_.left(other, now_));
    }
    return wait;
  }

  [[nodiscard]] bool is_one_long_wave(const Demand& step) const noexcept {
    return uses_footprints_ && step.duration > tuned::longest_piece && step.node_count == 0 &&
           step.min_sms > 1 && step.min_sms <= sms_;
  }

  // Returns the flight that the steps would make on a lane of `lane` SMs, or on the whole device at
  // 0. A step takes as much of the device as it holds of its scarcest resource, or keeps busy.
  [[nodiscard]] Flight flight_of(std::span<const Demand> steps, int lane) const {
    const double part = lane > 0 ? static_cast<double>(lane) / sms_ : 1;
    Flight flight;
    Micros taken{};
    for (const Demand& step : steps) {
      flight.work += step.duration;
      flight.time += step.duration *
                     (lane == 0 ? 1 : (uses_curves_ ? step.slowdown : Slowdown()).on(lane, sms_));
      taken += step.duration * step.crowding();
    }
    const double crowding = uses_footprints_ && flight.work > Micros{} ? taken / flight.work : 1;
    flight.crowding = std::min(part, std::max(crowding, tuned::least_crowding));
    return flight;
  }

  // Beside other batch work, an elastic kernel gets what it needs. If the needs add up to more than
  // the device, it gets its weight's part, or what the others leave.
  [[nodiscard]] float room_for(TenantId id, const Demand& kernel) const {
    if (!right_sizes_ || !kernel.is_elastic() || !kernel.known || shares_.busy().size() < 2)
      return 1;
    const double fair = shares_.part(id);
    const float room = std::min(
        kernel.needed, static_cast<float>(std::max(fair, 1 - needs_ + accounts_[id].need)));
    return room < std::ranges::max(kernel.held) ? room : 1;
  }

  Decision launch(TenantId id, std::span<const Demand> steps, Flight flight, int lane) {
    const bool is_batch = !targets_.protects(id);
    const float room = is_batch && lane == 0 ? room_for(id, steps[0]) : 1;
    flight.time *= std::max(1.0F, steps[0].needed / room);
    flight.crowding = std::min<double>(flight.crowding, room);
    flights_.launch(id, flight, now_);
    accounts_[id].last_launch = now_;
    accounts_[id].long_wave =
        lane == 0 && is_one_long_wave(steps[0]) ? std::optional(steps[0]) : std::nullopt;
    if (is_batch) shares_.charge(id, flight.work);
    return {.tenant = id, .steps = steps.size(), .room = room, .narrow = lane > 0};
  }

  bool uses_footprints_;
  bool uses_curves_;
  bool right_sizes_;
  Flights flights_;
  Targets targets_;
  FairShares shares_;
  SplitTrial trial_;
  std::vector<Account> accounts_;
  // These three are sums over `accounts_`.
  int lane_sms_ = 0;
  int busy_lane_sms_ = 0;
  double needs_ = 0;
  int sms_ = 0;
  std::ptrdiff_t tenant_count_ = 0;
  std::atomic<Duration> piece_{tuned::longest_piece};  // It is read without the dispatcher's lock.
  Micros now_{};
  Micros retry_at_{};
  std::optional<TenantId> rationed_;  // A tenant whose long step this decision has held, if any.
  bool batch_runs_ = false;  // Whether batch work has been in flight since the last decision.
};

}  // namespace

std::unique_ptr<Policy> make_infill_policy(Settings& settings) {
  return std::make_unique<Infill>(settings);
}

}  // namespace infill
