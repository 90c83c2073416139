#pragma once

#include "packer/policy.hpp"

// Rules that several policies follow.

namespace infill {

/// Launches requests whole, the earliest first.
class ArrivalOrder {
 public:
  void update(TenantId id, const TenantView& tenant, bool is_eligible = true) {
    waiting_.set_if(tenant.ready && is_eligible, id, tenant.sequence);
  }

  [[nodiscard]] Decision next(Tenants tenants) const noexcept {
    if (waiting_.empty()) return {};
    const TenantId id = waiting_.front().id;
    return {.tenant = id, .steps = tenants[id].pending.size()};
  }

 private:
  Ranking<std::uint64_t> waiting_;
};

/// A policy that chooses lanes and nothing else: every request goes whole, as soon as it can.
class LaunchOnArrival : public Policy {
 public:
  void update(Tenants tenants, TenantId id) override { order_.update(id, tenants[id]); }
  Decision decide(Tenants tenants, Duration /*now*/) override { return order_.next(tenants); }

 private:
  ArrivalOrder order_;
};

/// The setting `piece_us`: how long a graph's pieces are. At 0, each kernel is one.
[[nodiscard]] Duration piece_setting(Settings& settings);
[[nodiscard]] Knob piece_knob();

}  // namespace infill
