#pragma once

#include "packer/policy.hpp"

// This file holds the rules that several policies share.

namespace infill {

/// Picks the earliest submitted request among the ready tenants, to be launched whole.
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

/// The base of policies that only choose lanes. Every request is launched whole, as soon as it can
/// be.
class LaunchOnArrival : public Policy {
 public:
  void update(Tenants tenants, TenantId id) override { order_.update(id, tenants[id]); }
  Decision decide(Tenants tenants, Duration /*now*/) override { return order_.next(tenants); }

 private:
  ArrivalOrder order_;
};

/// The setting `lane`, which gives batch tenants a narrow lane of that many groups of SMs. All
/// their lanes lie on the same SMs. At 0, they get none.
class BatchLane {
 public:
  explicit BatchLane(Settings& settings) : groups_(settings.whole("lane", 0, 0, 4096)) {}

  [[nodiscard]] std::vector<SmSpan> plan(std::span<const Applicant> tenants,
                                         const Hardware& hardware) const;

  /// Returns the sizes to try: an eighth, a quarter, a half and three quarters of the device.
  [[nodiscard]] static Knob knob(std::span<const TenantConfig> tenants, const Hardware& hardware);

 private:
  int groups_;
};

/// Reads the setting `piece_us`, the length of a graph's pieces. At 0, each kernel is a piece.
[[nodiscard]] Duration piece_setting(Settings& settings);
[[nodiscard]] Knob piece_knob();

}  // namespace infill
