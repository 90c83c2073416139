#pragma once

#include "packer/policy.hpp"

namespace infill {

/// Returns each tenant's rank: the number of different targets that are tighter than its own. Batch
/// work ranks last.
[[nodiscard]] std::vector<int> ranks_by_target(std::span<const TenantConfig> tenants);

/// Assigns tenants to priority classes. Batch work is class 0, and a tighter target gets a higher
/// class. The setting `classes` overrides that with a class for each rank.
class Classes {
 public:
  Classes() = default;
  explicit Classes(Settings& settings) : by_rank_(settings.list("classes", 0, 1024)) {}

  /// Assigns the classes, and returns each tenant's lane. Class 0 gets priority 0. The top class
  /// gets the highest priority, and each lower class the next one down. Classes for which no level
  /// is left share priority 1.
  [[nodiscard]] std::vector<Lane> set_tenants(Tenants tenants, const Hardware& hardware);

  [[nodiscard]] int of(TenantId id) const noexcept { return classes_[id]; }
  [[nodiscard]] int top() const noexcept { return top_; }

  /// Returns the values of `classes` to try, which are the ways of merging neighbouring ranks.
  [[nodiscard]] static Knob knob(std::span<const TenantConfig> tenants);

 private:
  std::vector<int> by_rank_;
  std::vector<int> classes_;
  int top_ = 0;
};

}  // namespace infill
