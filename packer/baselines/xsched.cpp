// Reimplements two policies of XSched (Shen et al., OSDI 2025). Under both, each stream has a
// bounded number of commands in flight. Only the highest class that has work may launch, and lower
// ones are held. Under `xsched`, its priority policy, a tenant always has its own class. Under
// `laxity`, a tenant counts as batch work until it has been busy for a part of its target, its
// laxity.

#include <utility>

#include "packer/baselines/classes.hpp"
#include "packer/baselines/rules.hpp"

namespace infill {
namespace {

class XSched final : public Policy {
 public:
  XSched(Settings& settings, std::optional<double> laxity)
      : classes_(settings),
        lane_(settings),
        piece_(piece_setting(settings)),
        laxity_(laxity),
        depth_(settings.whole("depth", 16, 1, 256)),
        commands_per_event_(std::max(1, depth_ / 2)) {}

  [[nodiscard]] bool is_reimplementation() const noexcept override { return true; }
  [[nodiscard]] Duration piece_length() const noexcept override { return piece_; }
  [[nodiscard]] std::vector<SmSpan> plan_lanes(std::span<const Applicant> tenants,
                                               const Hardware& hardware) const override {
    return lane_.plan(tenants, hardware);
  }

  [[nodiscard]] std::vector<Knob> knobs(std::span<const TenantConfig> tenants,
                                        const Hardware& hardware) const override {
    std::vector<Knob> knobs = {{"depth", {"1", "2", "3", "4", "8", "16", "32"}},
                               piece_knob(),
                               Classes::knob(tenants),
                               BatchLane::knob(tenants, hardware)};
    if (laxity_) knobs.push_back({"laxity", {"0", "0.01", "0.02", "0.05", "0.1", "0.2", "0.4"}});
    return knobs;
  }

  std::vector<Lane> set_tenants(Tenants tenants, const Hardware& hardware) override {
    is_busy_.resize(tenants.size());
    is_lax_.resize(tenants.size());
    return classes_.set_tenants(tenants, hardware);
  }

  void update(Tenants tenants, TenantId id) override {
    const TenantView& tenant = tenants[id];
    if (is_busy_[id] != tenant.is_busy()) {
      is_busy_[id] = tenant.is_busy();
      const Duration laxity = std::chrono::round<Duration>(
          laxity_.value_or(0) * Micros(std::min(tenant.config.target.value_or(Duration{}), day)));
      is_lax_[id] = tenant.is_busy() && laxity > Duration{};
      lax_.set_if(is_lax_[id], id, tenant.backlog.oldest_arrival + laxity);
    }
    const int urgency = is_lax_[id] ? 0 : -classes_.of(id);
    busy_.set_if(tenant.is_busy(), id, urgency);
    const bool has_room =
        is_never_held(id) || (tenant.in_flight + 1) * commands_per_event_ <= depth_;
    waiting_.set_if(tenant.ready && has_room, id,
                    {is_never_held(id) ? -classes_.top() : urgency, tenant.sequence});
  }

  Decision decide(Tenants tenants, Duration now) override {
    while (!lax_.empty() && lax_.front().key <= now) {
      const TenantId id = lax_.front().id;
      lax_.set(id, std::nullopt);
      is_lax_[id] = false;
      update(tenants, id);
    }
    for (const auto& [key, id] : waiting_) {
      std::span<const Demand> steps = tenants[id].pending;
      if (!is_never_held(id))
        steps = steps.first(std::min(steps.size(), static_cast<std::size_t>(commands_per_event_)));
      if (key.first <= busy_.front().key) return {.tenant = id, .steps = steps.size()};
      // With the setting `lane`, batch work that would be held goes on its narrow lane instead.
      const int sms = tenants[id].config.keeps_to_lane ? 0 : tenants[id].config.lane.count;
      if (may_narrow(steps.first(1), sms))
        return {
            .tenant = id, .steps = cut_segment(steps, Duration::max(), sms).size(), .narrow = true};
    }
    return {.retry_at = lax_.empty() ? Duration::max() : lax_.front().key};
  }

 private:
  static constexpr Duration day = std::chrono::hours(24);  // A longer laxity could overflow.

  // The top class is never held, so its requests are launched whole, which costs less.
  [[nodiscard]] bool is_never_held(TenantId id) const { return classes_.of(id) == classes_.top(); }

  Classes classes_;
  BatchLane lane_;
  Duration piece_;
  std::optional<double> laxity_;  // As a fraction of each target. `xsched` has none.
  int depth_;
  int commands_per_event_;  // The number of commands (pieces) in one segment.
  std::vector<bool> is_busy_;
  std::vector<bool> is_lax_;
  Ranking<Duration> lax_;  // The tenants that have laxity left, by the time at which it ends.
  Ranking<int> busy_;
  Ranking<std::pair<int, std::uint64_t>> waiting_;
};

}  // namespace

std::unique_ptr<Policy> make_xsched_policy(Settings& settings) {
  return std::make_unique<XSched>(settings, std::nullopt);
}

std::unique_ptr<Policy> make_laxity_policy(Settings& settings) {
  return std::make_unique<XSched>(settings, settings.number("laxity", 0.05, 0, 1));
}

}  // namespace infill
