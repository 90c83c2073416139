#include "packer/baselines/classes.hpp"

#include <algorithm>

namespace infill {

std::vector<int> ranks_by_target(std::span<const TenantConfig> tenants) {
  std::vector<Duration> targets;
  for (const TenantConfig& config : tenants) {
    if (config.target) targets.push_back(*config.target);
  }
  std::ranges::sort(targets);
  targets.erase(std::ranges::unique(targets).begin(), targets.end());
  std::vector<int> ranks;
  for (const TenantConfig& config : tenants) {
    const auto place =
        config.target ? std::ranges::lower_bound(targets, *config.target) : targets.end();
    ranks.push_back(static_cast<int>(place - targets.begin()));
  }
  return ranks;
}

std::vector<Lane> Classes::set_tenants(Tenants tenants, const Hardware& hardware) {
  std::vector<TenantConfig> configs;
  for (const TenantView& tenant : tenants) configs.push_back(tenant.config);
  configs.emplace_back();  // Append a batch tenant, whose rank is the number of different targets.
  const std::vector<int> ranks = ranks_by_target(configs);
  classes_.clear();
  top_ = 0;
  for (TenantId id = 0; id < tenants.size(); ++id) {
    const auto rank = static_cast<std::size_t>(ranks[id]);
    const int listed = rank < by_rank_.size() && tenants[id].present ? by_rank_[rank] : 0;
    classes_.push_back(by_rank_.empty() ? ranks.back() - ranks[id] : listed);
    top_ = std::max(top_, classes_.back());
  }

  std::vector<Lane> lanes(tenants.size());
  for (TenantId id = 0; id < tenants.size(); ++id) {
    if (classes_[id] == 0 || hardware.priorities < 2) continue;
    lanes[id].priority = std::max(1, hardware.priorities - 1 - (top_ - classes_[id]));
  }
  return lanes;
}

// Each bit of `choice` stands for a gap between two ranks, and says whether a class ends there.
// With more than three gaps, only the splits into two classes are tried.
Knob Classes::knob(std::span<const TenantConfig> tenants) {
  const auto gaps = static_cast<std::size_t>(std::ranges::max(ranks_by_target(tenants)));
  const bool tries_all = gaps <= 3;
  Knob knob{"classes", {}};
  for (std::size_t choice = 1; choice < (tries_all ? 1U << gaps : gaps + 1); ++choice) {
    std::vector<int> classes(gaps + 1);
    for (std::size_t gap = gaps; gap-- > 0;) {
      const bool ends = tries_all ? ((choice >> gap) & 1U) != 0 : choice == gap + 1;
      classes[gap] = classes[gap + 1] + (ends ? 1 : 0);
    }
    knob.values.push_back(list_text(classes));
  }
  if (gaps == 1 && std::ranges::any_of(tenants, [](auto& config) { return !config.target; })) {
    knob.values.clear();  // The only possible split is the default, so there is nothing to try.
  }
  return knob;
}

}  // namespace infill
