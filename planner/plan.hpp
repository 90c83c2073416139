#pragma once

#include <array>

#include "planner/placement.hpp"

namespace infill {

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
};

/// Lists the modes in order of preference. If two do equally well, the earlier one is recommended,
/// because it isolates more or is simpler to run.
inline constexpr auto modes = std::to_array<Mode>({
    {.name = "dedicated", .is_exclusive = true},
    {.name = "mig", .uses_mig = true, .is_exclusive = true},
    {.name = "mps-capped", .sharing = Sharing::capped_mps, .limits_memory = true},
    {.name = "time-slicing"},
    {.name = "mig-time-slicing", .uses_mig = true},
    {.name = "mps", .sharing = Sharing::mps},
    {.name = "infill", .sharing = Sharing::infill},
});

enum class Isolation : std::uint8_t { none, memory, fault };

struct PlanOptions {
  Isolation isolation = Isolation::none;
  /// The number of GPUs that exist, if the user gave it.
  std::optional<std::size_t> gpus{};
  /// The share that a tenant which always has work must get.
  double least_share = 0.1;
  /// Whether every MIG instance must have the same MIG profile.
  bool is_single = false;
  /// The MIG profiles of every card's instances. If this is empty, the planner chooses them.
  std::vector<std::string> layout{};
  /// Whether to simulate the scenario's whole duration, however long that takes.
  bool keeps_duration = false;
  std::function<void(double)> progress{};
};

/// A `ModePlan` is the result of planning with one mode.
struct ModePlan {
  const Mode* mode = nullptr;
  std::optional<Placement> placement{};  ///< This is nullopt if the card lacks the mode.
  bool is_allowed = false;               ///< Whether the mode has the required isolation.
  std::string reason{};                  ///< Why the mode won or lost.
};

struct Plan {
  /// The scenario as planned, in which a tenant that is too large for one GPU is several replicas.
  Scenario scenario;
  std::vector<std::optional<Duration>> targets{};
  std::vector<ModePlan> modes{};
  /// The index of the recommended mode in `modes`.
  std::size_t recommended = 0;
  /// Whether the recommended mode serves every tenant on the GPUs that exist.
  bool suffices = false;
  std::vector<std::string> assumptions{};
};

/// Places the tenants under every mode, and recommends one. The scenario must have its workloads
/// loaded.
/// @throws InputError for an illegal layout, or a tenant that needs more memory than the card has.
[[nodiscard]] Plan make_plan(Scenario scenario, const PlanOptions& options);

}  // namespace infill
