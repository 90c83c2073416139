#pragma once

#include "runtime/scheduler/turn.hpp"
#include "runtime/sweep/lanes.hpp"

namespace infill {

/// Runs the measurements of one sweep, each in a turn of the tenant's, and notes whether other
/// tenants' work ran beside them.
class SweepTurns {
 public:
  SweepTurns(SchedulerCore& core, TenantRecord& tenant) : core_(core), tenant_(tenant) {}

  /// Returns what `measure(stream)` returns. It must own what it uses, as `run_in_turn` says.
  template <class Measure>
  auto run(Measure measure) {
    const auto result = std::make_shared<decltype(measure(Stream{}))>();
    const bool alone =
        run_in_turn(core_, tenant_, Place::whole_device, [measure, result](Stream stream) {
          INFILL_CU(cuStreamSynchronize, stream);  // The tenant's earlier requests may be running.
          *result = measure(stream);
        });
    ++(alone ? alone_ : shared_);
    return *result;
  }

  /// If half of the turns shared the card, marks the profile and its curves as estimates, with a
  /// warning.
  void judge(Profile& profile) const {
    if (shared_ == 0 || shared_ < alone_) return;
    mark_as_estimated(profile);
    profile.warnings.emplace_back(
        "other tenants ran during its sweep, so its times are too long. Sweep before they serve");
  }

 private:
  SchedulerCore& core_;
  TenantRecord& tenant_;
  int alone_ = 0;
  int shared_ = 0;
};

}  // namespace infill
