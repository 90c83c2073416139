#pragma once

#include "packer/policy.hpp"

namespace infill {

/// For each tenant, how many different targets are tighter than its own. Batch work comes last.
[[nodiscard]] std::vector<int> ranks_by_target(std::span<const TenantConfig> tenants);

/// Priority classes. Batch work is class 0, and every target has a class above those of looser
/// ones, unless the setting `classes` lists a class for each rank.
class Classes {
 public:
  Classes() = default;
  explicit Classes(Settings& settings) : by_rank_(settings.list("classes", 0, 1024)) {}

  /// Class 0 gets priority 0. The top class gets the highest, and each lower one the next; those
  /// for which no level is left share 1.
  [[nodiscard]] std::vector<Lane> set_tenants(Tenants tenants, const Hardware& hardware);

  [[nodiscard]] int of(TenantId id) const noexcept { return classes_[id]; }
  [[nodiscard]] int top() const noexcept { return top_; }

  /// The ways of merging neighbouring ranks.
  [[nodiscard]] static Knob knob(std::span<const TenantConfig> tenants);

 private:
  std::vector<int> by_rank_;
  std::vector<int> classes_;
  int top_ = 0;
};

}  // namespace infill
