#pragma once

#include <vector>

#include "base/ring.hpp"
#include "packer/policy.hpp"

namespace infill {

/// The SM resources that the segments in flight hold, and when each should let go of them.
class Ledger {
 public:
  struct Claim {
    Demand demand;
    Duration until{};
  };

  void resize(std::size_t tenants) { claims_.resize(tenants); }

  /// Books a segment. It starts when the tenant's earlier ones end, and `now` at the earliest.
  void add(TenantId id, const Demand& demand, Duration now);

  /// Strikes off the tenant's oldest segment. Returns whether it had one here.
  bool finish(TenantId id, Duration now);

  /// The tenant's oldest segment, if it has one here, has only just started.
  void restart(TenantId id, Duration now);

  /// The tenants with a claim on any SM.
  [[nodiscard]] const Ranking<int>& holders() const noexcept { return holders_; }

  /// When the tenant's segments should all have ended; `now` at the earliest.
  [[nodiscard]] Duration free_at(TenantId id, Duration now) const noexcept;

  /// What the tenant should hold at `time`, if anything, and until when. A segment that should have
  /// ended by `now` and has not is taken to last, or work would pile up on the GPU behind it.
  [[nodiscard]] std::pair<const Demand*, Duration> claim_at(TenantId id, Duration time,
                                                            Duration now) const noexcept;

 private:
  struct Claims {
    Ring<Claim> list;
    int on_sms = 0;
  };

  std::vector<Claims> claims_;
  Ranking<int> holders_;
};

}  // namespace infill
