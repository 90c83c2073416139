#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>

namespace infill {

/// `Sharing` says how the tenants on one card or MIG instance share it.
enum class Sharing : std::uint8_t { in_turn, gated, mps, capped_mps, sized_mps, infill };

/// A `Mode` is a way to share GPUs. "Modes" in docs/planning.md describes each one.
struct Mode {
  std::string_view name;
  Sharing sharing = Sharing::in_turn;
  bool uses_mig = false;
  bool is_exclusive = false;  ///< Whether each tenant has a GPU or MIG instance to itself.
  bool limits_memory = false;

  [[nodiscard]] constexpr bool isolates_memory() const noexcept {
    return is_exclusive || limits_memory;
  }
  [[nodiscard]] constexpr bool isolates_faults() const noexcept { return is_exclusive; }
  [[nodiscard]] constexpr bool isolates_performance() const noexcept { return is_exclusive; }
  /// Returns whether services must be rewritten to run in one process.
  [[nodiscard]] constexpr bool changes_code() const noexcept { return sharing == Sharing::infill; }
  [[nodiscard]] constexpr bool uses_mps() const noexcept {
    return sharing == Sharing::mps || sharing == Sharing::capped_mps ||
           sharing == Sharing::sized_mps;
  }
};

/// Lists the modes in order of preference. If two do equally well, the earlier one is recommended,
/// because it isolates more or is simpler to run.
inline constexpr auto modes = std::to_array<Mode>({
    {.name = "dedicated", .is_exclusive = true},
    {.name = "mig", .uses_mig = true, .is_exclusive = true},
    {.name = "mps-capped", .sharing = Sharing::capped_mps, .limits_memory = true},
    {.name = "mps-sized", .sharing = Sharing::sized_mps, .limits_memory = true},
    {.name = "time-slicing"},
    {.name = "mig-time-slicing", .uses_mig = true},
    {.name = "run", .sharing = Sharing::gated, .limits_memory = true},
    {.name = "mps", .sharing = Sharing::mps},
    {.name = "infill", .sharing = Sharing::infill},
});

inline constexpr std::size_t max_mps_clients = 48;

/// Returns the percentage of the SMs that Kubernetes' device plugin gives each MPS replica.
[[nodiscard]] constexpr int mps_percentage(std::size_t replicas) noexcept {
  return 100 / static_cast<int>(replicas);
}

/// Returns the number of SMs that an MPS client with this percentage sees, in whole pairs.
[[nodiscard]] constexpr int mps_sms(int sms, int percentage) noexcept {
  return std::max(2, sms * percentage / 100 / 2 * 2);
}

}  // namespace infill
