#pragma once

#include <cstddef>
#include <optional>

#include <infill/units.hpp>

namespace infill {

/// A range of neighbouring SMs. SMs are numbered group by group (see `Hardware::sm_group`).
struct SmSpan {
  int first = 0;
  int count = 0;

  [[nodiscard]] int end() const noexcept { return first + count; }
  [[nodiscard]] bool overlaps(SmSpan other) const noexcept {
    return first < other.end() && other.first < end();
  }

  friend bool operator==(const SmSpan&, const SmSpan&) = default;
};

/// Holds the scheduling options with which a tenant joins.
struct TenantConfig {
  std::optional<Duration> target{};  ///< The latency target, or nullopt for batch work.
  double weight = 1;                 ///< The tenant's weight, within its group if it has one.
  std::optional<std::size_t> group{};
  double group_weight = 1;
  SmSpan lane{};  ///< The SMs of the tenant's narrow lane; empty if it has no such lane.
  /// Whether the tenant runs on its narrow lane whenever that is safe, and not only when the policy
  /// asks for the lane.
  bool keeps_to_lane = true;
};

/// Says which stream and priority a tenant's work gets.
struct Lane {
  int priority = 0;     ///< The stream priority, where 0 is the least urgent.
  bool shared = false;  ///< Whether the tenant uses the one shared stream in place of its own.

  friend bool operator==(const Lane&, const Lane&) = default;
};

/// Holds what a policy knows of the device.
struct Hardware {
  int sms = 0;
  int priorities = 0;
  /// The number of SMs in each of the groups that narrow lanes are made of; 0 if the device does
  /// not support narrow lanes.
  int sm_group = 0;
};

}  // namespace infill
