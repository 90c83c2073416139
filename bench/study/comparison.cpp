#include "bench/study/comparison.hpp"

#include <algorithm>

namespace infill {

const PolicyReport* find_policy(const MixReport& mix, std::string_view name) noexcept {
  const auto found = std::ranges::find(mix, name, &PolicyReport::name);
  return found == mix.end() ? nullptr : &*found;
}

std::optional<double> gain_over(const MixReport& mix, const PolicyReport& policy,
                                std::string_view baseline) noexcept {
  const PolicyReport* const other = find_policy(mix, baseline);
  if (other == nullptr || other->geometric_mean_share <= 0) return std::nullopt;
  return policy.geometric_mean_share / other->geometric_mean_share;
}

std::vector<Comparison> compare_policies(std::span<const MixReport> mixes) {
  std::vector<Comparison> comparisons;
  for (std::size_t i = 0; !mixes.empty() && i < mixes[0].size(); ++i) {
    const auto gather = [&](auto figure) {
      std::vector<double> values;
      for (const MixReport& mix : mixes) {
        if (const std::optional<double> value = figure(mix)) values.push_back(*value);
      }
      return values;
    };
    const auto over = [&](std::string_view baseline) {
      return geometric_mean_of(
          gather([&](const MixReport& mix) { return gain_over(mix, mix[i], baseline); }));
    };
    comparisons.push_back(
        {mixes[0][i].name,
         mean_of(gather([&](const MixReport& mix) { return mix[i].saved_share; })),
         mean_of(gather([&](const MixReport& mix) { return mix[i].reclaimed_share; })),
         over("streams"), over("equal")});
  }
  return comparisons;
}

}  // namespace infill
