// Reimplements XSched's priority policy (Shen et al., OSDI 2025). Each stream has a bounded number
// of commands in flight. Only the highest class that has work may launch, and lower ones are held.

#include <utility>

#include "packer/baselines/classes.hpp"
#include "packer/baselines/rules.hpp"

namespace infill {
namespace {

class XSched final : public Policy {
 public:
  explicit XSched(Settings& settings)
      : classes_(settings),
        piece_(piece_setting(settings)),
        depth_(settings.whole("depth", 16, 1, 256)),
        commands_per_event_(std::max(1, depth_ / 2)) {}

  [[nodiscard]] bool is_reimplementation() const noexcept override { return true; }
  [[nodiscard]] Duration piece_length() const noexcept override { return piece_; }

  [[nodiscard]] std::vector<Knob> knobs(std::span<const TenantConfig> tenants,
                                        const Hardware& /*hardware*/) const override {
    return {{"depth", {"1", "2", "3", "4", "8", "16", "32"}}, piece_knob(), Classes::knob(tenants)};
  }

  std::vector<Lane> set_tenants(Tenants tenants, const Hardware& hardware) override {
    return classes_.set_tenants(tenants, hardware);
  }

  void update(Tenants tenants, TenantId id) override {
    const TenantView& tenant = tenants[id];
    const int urgency = -classes_.of(id);
    busy_.set_if(tenant.is_busy(), id, urgency);
    const bool has_room =
        is_never_held(id) || (tenant.in_flight + 1) * commands_per_event_ <= depth_;
    waiting_.set_if(tenant.ready && has_room, id, {urgency, tenant.sequence});
  }

  Decision decide(Tenants tenants, Duration /*now*/) override {
    if (waiting_.empty() || waiting_.front().key.first > busy_.front().key) return {};
    const TenantId id = waiting_.front().id;
    const std::span<const Demand> pending = tenants[id].pending;
    std::size_t steps = is_never_held(id) ? pending.size() : 0;
    for (int command = 0; command < commands_per_event_ && steps < pending.size(); ++command) {
      steps += first_piece(pending.subspan(steps)).size();
    }
    return {.tenant = id, .steps = steps};
  }

 private:
  // The top class is never held, so its requests are launched whole, which costs less.
  [[nodiscard]] bool is_never_held(TenantId id) const { return classes_.of(id) == classes_.top(); }

  Classes classes_;
  Duration piece_;
  int depth_;
  int commands_per_event_;  // The number of commands (pieces) in one segment.
  Ranking<int> busy_;
  Ranking<std::pair<int, std::uint64_t>> waiting_;
};

}  // namespace

std::unique_ptr<Policy> make_xsched_policy(Settings& settings) {
  return std::make_unique<XSched>(settings);
}

}  // namespace infill
