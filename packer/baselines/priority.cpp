// The `priority` policy gives each tenant a stream and launches whole requests on arrival. A
// tighter target gets a higher stream priority. With the setting `lane`, batch work keeps to a
// lane.

#include "packer/baselines/classes.hpp"
#include "packer/baselines/rules.hpp"

namespace infill {
namespace {

class Priority final : public LaunchOnArrival {
 public:
  explicit Priority(Settings& settings) : classes_(settings), lane_(settings) {}

  [[nodiscard]] bool keeps_to_lanes() const noexcept override { return true; }
  [[nodiscard]] std::vector<SmSpan> plan_lanes(std::span<const Applicant> tenants,
                                               const Hardware& hardware) const override {
    return lane_.plan(tenants, hardware);
  }

  [[nodiscard]] std::vector<Knob> knobs(std::span<const TenantConfig> tenants,
                                        const Hardware& hardware) const override {
    return {Classes::knob(tenants), BatchLane::knob(tenants, hardware)};
  }

  Decision decide(Tenants tenants, Duration now) override {
    Decision decision = LaunchOnArrival::decide(tenants, now);
    if (decision.steps == 0) return decision;
    const TenantView& tenant = tenants[decision.tenant];
    // A segment ends where the lane changes.
    if (const int sms = tenant.config.lane.count; sms > 0)
      decision.steps = cut_segment(tenant.pending, Duration::max(), sms).size();
    return decision;
  }

  std::vector<Lane> set_tenants(Tenants tenants, const Hardware& hardware) override {
    return classes_.set_tenants(tenants, hardware);
  }

 private:
  Classes classes_;
  BatchLane lane_;
};

}  // namespace

std::unique_ptr<Policy> make_priority_policy(Settings& settings) {
  return std::make_unique<Priority>(settings);
}

}  // namespace infill
