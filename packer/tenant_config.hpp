#pragma once

#include <cstddef>
#include <optional>

#include <infill/units.hpp>

namespace infill {

/// Neighbouring SMs, numbered group by group.
struct SmSpan {
  int first = 0;
  int count = 0;

  [[nodiscard]] int end() const noexcept { return first + count; }
  [[nodiscard]] bool overlaps(SmSpan other) const noexcept {
    return first < other.end() && other.first < end();
  }
};

/// What a tenant joins with.
struct TenantConfig {
  std::optional<Duration> target{};  ///< None for batch work.
  double weight = 1;                 ///< Within its group, if it has one.
  std::optional<std::size_t> group{};
  double group_weight = 1;
  SmSpan lane{};  ///< Its narrow lane; empty without one.
  /// It runs there whenever it safely can, and not only when the policy says.
  bool keeps_to_lane = true;
};

/// Where a tenant's work runs.
struct Lane {
  int priority = 0;     ///< From 0, the least urgent.
  bool shared = false;  ///< On the one stream of all such tenants, in place of its own.

  friend bool operator==(const Lane&, const Lane&) = default;
};

/// What a policy knows of the device.
struct Hardware {
  int sms = 0;
  int priorities = 0;
  int sm_group = 0;  ///< Narrow lanes are made of groups of this many SMs; 0 if there are none.
};

}  // namespace infill
