// Fills the device with whatever the targets can spare. docs/policies.md gives the reasons.
//
// A tenant with a target runs on its tier's stream priority, and waits only for another that is
// pressed harder. Batch work waits on the host and goes in segments: on the whole device while no
// tenant is pressed beyond its tolerance, on a narrow lane while one is somewhat, and else not at
// all.

#include <algorithm>
#include <atomic>
#include <vector>

#include "packer/infill/batch_packer.hpp"
#include "packer/infill/deadlines.hpp"

namespace infill {
namespace {

using namespace std::chrono_literals;

constexpr Duration default_piece = 60us;  // While there is no target to go by.
constexpr std::ptrdiff_t max_lanes = 8;   // Each takes a context and a connection.

class Infill final : public Policy {
 public:
  // The settings are for the ablation: each turns one part off.
  explicit Infill(Settings& settings)
      : features_{is_on(settings, "footprints"), is_on(settings, "right_sizing")},
        pace_(is_on(settings, "learning")),
        deadlines_(pace_, is_on(settings, "slack")),
        batch_(features_) {}

  [[nodiscard]] Duration piece_length() const noexcept override { return piece_; }

  // Batch tenants that join with a latency tenant, or after one, share the upper half of the SMs.
  void partition_sms(std::span<TenantConfig> joining, const Hardware& hardware) const override {
    const bool protects = has_target_ || std::ranges::any_of(joining, [](auto& config) {
                            return config.target.has_value();
                          });
    if (!protects || !features_.right_sizing || hardware.sm_group == 0) return;
    const int first = hardware.sms / 2 / hardware.sm_group * hardware.sm_group;
    auto lanes = lanes_.load();
    for (TenantConfig& config : joining) {
      if (config.target || config.lane.count > 0 || first == 0 || lanes++ >= max_lanes) continue;
      config.lane = {first, hardware.sms - first};
      config.keeps_to_lane = false;
    }
  }

  std::vector<Lane> set_tenants(Tenants tenants, const Hardware& hardware) override {
    requests_.resize(tenants.size());
    under_way_.reserve(tenants.size());
    pace_.set_tenants(tenants);
    deadlines_.set_tenants(tenants);
    batch_.set_tenants(tenants, hardware);
    const std::optional<Duration> tightest = deadlines_.tightest_target();
    has_target_ = tightest.has_value();
    piece_ = tightest ? std::clamp<Duration>(*tightest / 12, 30us, 200us) : default_piece;
    lanes_ =
        std::ranges::count_if(tenants, [](auto& tenant) { return tenant.config.lane.count > 0; });
    std::vector<Lane> lanes(tenants.size());
    for (TenantId id = 0; id < tenants.size(); ++id) {
      if (!tenants[id].present) requests_[id] = {};
      if (!tenants[id].config.target || hardware.priorities < 2) continue;
      lanes[id].priority = std::max(1, hardware.priorities - 1 - deadlines_.tier(id));
    }
    return lanes;
  }

  void update(Tenants tenants, TenantId id) override {
    const TenantView& tenant = tenants[id];
    deadlines_.update(tenant, id);
    batch_.update(tenant, id);
    ready_.set_if(tenant.config.target && tenant.ready, id, Deadlines::latest_start(tenant));
  }

  Decision decide(Tenants tenants, Duration now) override {
    if (ready_.empty() && !batch_.has_work()) return {};
    deadlines_.survey(tenants, now);
    Decision decision = decide_urgent(tenants, now);
    if (decision.steps > 0 || !batch_.has_work()) return decision;
    const Decision batch = decide_batch(tenants, now);
    if (batch.steps > 0) return batch;
    decision.retry_at = std::min(decision.retry_at, batch.retry_at);
    return decision;
  }

  void finished(TenantId id, Duration now) override {
    pace_.finish(id, now);
    deadlines_.finish(id, now);
    batch_.finish(id, now);
  }

 private:
  // Holds a latency tenant's recent request, which its next request is assumed to resemble.
  struct Request {
    Demand demand;
    int age = 0;
  };

  static bool is_on(Settings& settings, std::string_view name) {
    return settings.whole(name, 1, 0, 1) == 1;
  }

  // Pressures change with the clock, so work that they hold is looked at again this soon.
  [[nodiscard]] Duration next_look(Duration now) const {
    return now + std::max<Duration>(10us, piece_length() / 8);
  }

  // Work that is launched cannot be taken back, so each segment goes just before it is needed.
  [[nodiscard]] Duration can_wait(TenantId id, Duration now) const {
    const Micros wait = pace_.time_in_flight(id, now) - 5us - piece_length() / 10;
    return wait < 2us ? Duration{} : std::chrono::duration_cast<Duration>(wait);
  }

  Decision decide_urgent(Tenants tenants, Duration now) {
    Decision wait;
    std::size_t looked_at = 0;
    for (const auto& [start, id] : ready_) {
      if (++looked_at > Deadlines::surveyed) break;
      const TenantView& tenant = tenants[id];
      if (!deadlines_.has_rivals(id)) return launch_urgent(tenant, id, Duration::max(), now);
      if (const Duration time = can_wait(id, now); time > Duration{}) {
        wait.retry_at = std::min(wait.retry_at, now + time);
      } else if (deadlines_.must_yield(tenant, id, now)) {
        wait.retry_at = std::min(wait.retry_at, next_look(now));
      } else {
        return launch_urgent(
            tenant, id, deadlines_.tier(id) == 0 ? 3 * piece_length() / 2 : piece_length(), now);
      }
    }
    return wait;
  }

  Decision launch_urgent(const TenantView& tenant, TenantId id, Duration length, Duration now) {
    note_request(tenant, requests_[id]);
    const bool goes_whole = tenant.pending_time <= length;
    const std::span<const Demand> steps =
        goes_whole ? tenant.pending : cut_segment(tenant.pending, length);
    const Duration time = goes_whole ? tenant.pending_time : total_time(steps);
    pace_.launch(id, steps[0].known ? time : Duration{}, 1, now);
    return {.tenant = id, .steps = steps.size()};
  }

  // Looking at every kernel costs more than all the rest of a decision, so it is done seldom.
  static void note_request(const TenantView& tenant, Request& request) {
    if (request.demand.known &&
        (++request.age < 64 || tenant.pending_time < tenant.backlog.oldest_time))
      return;
    const Demand mean = mean_demand(tenant.pending);
    request = {peak_demand(tenant.pending)};
    request.demand.sm_load = mean.sm_load;
    request.demand.dram_load = mean.dram_load;
  }

  Decision decide_batch(Tenants tenants, Duration now) {
    under_way_.clear();
    for (const Deadlines::Pressed& tenant : deadlines_.pressed())
      under_way_.push_back(requests_[tenant.id].demand);
    const BatchPacker::Limits limits{
        .segment = has_target_ ? std::optional(piece_length()) : std::nullopt,
        .is_strained = deadlines_.is_strained(),
        .clear_by = deadlines_.clear_by(now),
        .harm = deadlines_.harm_allowed(),
        .requests = under_way_};
    auto [decision, demand, harm] = batch_.choose(tenants, limits, now, [&](TenantId id) {
      return limits.is_strained ? can_wait(id, now) : Duration{};
    });
    if (decision.steps > 0) {
      pace_.launch(decision.tenant, demand.known ? demand.duration : Duration{}, harm, now);
    } else if (limits.harm < 1) {
      decision.retry_at = std::min(decision.retry_at, next_look(now));
    }
    return decision;
  }

  BatchPacker::Features features_;
  Pace pace_;
  Deadlines deadlines_;
  BatchPacker batch_;
  Ranking<Duration> ready_;  // The latency tenants that are ready, by their latest start.
  std::vector<Request> requests_;
  std::vector<Demand> under_way_;  // Scratch space.
  // Read while tenants join and capture, without the dispatcher's lock.
  std::atomic<Duration> piece_{default_piece};
  std::atomic<std::ptrdiff_t> lanes_ = 0;
  std::atomic<bool> has_target_ = false;
};

}  // namespace

std::unique_ptr<Policy> make_infill_policy(Settings& settings) {
  return std::make_unique<Infill>(settings);
}

}  // namespace infill
