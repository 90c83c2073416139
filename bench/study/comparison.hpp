#pragma once

#include "bench/study/report.hpp"

namespace infill {

/// A `Comparison` sums up one policy over several mixes.
struct Comparison {
  std::string name;
  std::optional<Mean> saved_share{};
  std::optional<Mean>
      reclaimed_share{};  ///< Mixes with too little waste to divide by are left out.
  /// The geometric means of the policy's mean share over that of a baseline, if that baseline ran.
  std::optional<Mean> over_streams{};
  std::optional<Mean> over_equal{};
};

/// Returns the mix's report under the policy of this name, or null.
[[nodiscard]] const PolicyReport* find_policy(const MixReport& mix, std::string_view name) noexcept;

/// Returns the policy's mean share over that of `baseline` in the same mix, if that ran.
[[nodiscard]] std::optional<double> gain_over(const MixReport& mix, const PolicyReport& policy,
                                              std::string_view baseline) noexcept;

/// Returns a comparison for each policy. All the mixes must have run under the same policies.
[[nodiscard]] std::vector<Comparison> compare_policies(std::span<const MixReport> mixes);

}  // namespace infill
