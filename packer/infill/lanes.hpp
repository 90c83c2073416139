#pragma once

#include <array>
#include <vector>

#include "packer/infill/fair_shares.hpp"

namespace infill {

/// Returns a narrow lane for each batch tenant that can use one. The lanes share no SM, and their
/// sizes maximise the weighted sum of the logarithms of the tenants' speeds. Tenants whose kernels
/// are too long for a target get only the SMs that every target can do without. Without
/// `uses_curves`, all work is taken to need every SM.
[[nodiscard]] std::vector<SmSpan> size_lanes(std::span<const Applicant> tenants,
                                             const Hardware& hardware, bool uses_curves);

/// Decides whether batch tenants keep to their lanes, or share the whole device. The curves may be
/// wrong, and lanes may not behave on a card as they should, so it measures both ways. It keeps the
/// better one, and tries the other from time to time.
class SplitTrial {
 public:
  /// Forgets what was measured, since the tenants or their lanes have changed.
  void restart(std::size_t tenants);

  /// Notes that work of the tenant has ended, which takes `time` alone.
  void credit(TenantId id, Micros time) noexcept { work_[id] += time; }

  /// Notes `time` in which several batch tenants were busy.
  void advance(Micros time, const FairShares& shares) noexcept;

  [[nodiscard]] bool is_split() const noexcept { return is_split_; }

 private:
  struct Score {
    double mean = 0;
    double rounds = 0;
  };

  std::vector<Micros> work_;  // The work of each tenant in this round.
  Micros elapsed_{};
  int rounds_ = 0;
  bool is_split_ = true;
  bool is_settling_ = false;
  std::array<Score, 2> scores_{};  // Those of sharing and of the split.
};

}  // namespace infill
