#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "bench/card/monitor.hpp"
#include "bench/study/runner.hpp"

// docs/reference.md defines every figure here.

namespace infill {

/// Half the width of a figure's 95% confidence interval, from how it varies with the seed.
using Margin = std::optional<double>;

/// Why a tenant got no more done.
struct Limit {
  std::string cause;
  std::string detail;
};

struct TenantReport {
  std::string name;
  double share = 0;
  double completed_per_s = 0;
  std::optional<Duration> p50{};
  std::optional<Duration> p99{};
  std::optional<Duration> max{};
  std::optional<Duration> alone_p99{};
  std::optional<Duration> target{};
  std::optional<bool> target_met{};  ///< None for batch work.
  /// For a launch-bound tenant: how many times as fast it would run as a graph.
  std::optional<double> capture_gain{};
  bool overloaded = false;
  Limit limit{};
  std::int64_t offered = 0;
  std::int64_t completed = 0;
  std::int64_t backlog = 0;
  double held_share = 0;  ///< Of the elapsed time: with work waiting, and none in flight.
  Margin share_margin{};
  Margin p99_margin_us{};
  /// Through the report's window, the part of the card's SM time that its work needs.
  std::vector<double> sm_use{};
  std::vector<TenantRun> runs{};  ///< For each seed.

  [[nodiscard]] bool p99_is_rough() const noexcept { return is_rough_p99(offered); }
};

struct Goodput {
  double multiple = 0;
  Margin margin{};
  PolicyChoice policy{};  ///< With the settings that reach it.
};

struct PolicyReport {
  std::string name;
  PolicyChoice choice{};  ///< With the settings that it was given, or tuned to.
  double work_rate = 0;
  std::optional<double> saved_share{};
  std::optional<double> reclaimed_share{};
  double gpu_seconds_saved = 0;
  double geometric_mean_share = 0;
  Margin work_rate_margin{};
  Margin saved_margin{};
  Margin reclaimed_margin{};
  Margin geometric_mean_margin{};
  std::optional<Goodput> goodput{};
  std::vector<TenantReport> tenants{};

  [[nodiscard]] bool targets_met() const noexcept;
  /// "overloaded", "targets missed" or "ok".
  [[nodiscard]] const char* verdict() const noexcept;
};

struct Report {
  std::string source;
  GpuSpec gpu;
  Duration duration{};
  std::uint64_t seed = 0;  ///< The first.
  std::size_t seeds = 1;
  bool is_tuned = false;
  std::vector<std::string> assumptions;
  std::vector<std::string> warnings;
  std::vector<PolicyReport> policies;
  std::vector<std::vector<PolicyReport>> pairs{};  ///< For each two tenants, the same policies.
  Interval window{};
  std::optional<bool> is_settled{};  ///< Where runs were repeated until the noise was low.
  std::optional<CardRecord> card{};
  std::shared_ptr<const Report> prediction{};  ///< Of measurements: the same study on the model.

  [[nodiscard]] const PolicyReport* find(std::string_view name) const noexcept;
  /// What the report is about: infill, or else the last policy.
  [[nodiscard]] const PolicyReport& subject() const noexcept {
    const PolicyReport* const packed = find("infill");
    return packed != nullptr ? *packed : policies.back();
  }

  /// Whether both ran, and plain streams met every target with as much work done as infill.
  [[nodiscard]] bool streams_suffice() const noexcept;
};

/// Pools one policy's runs, one for each of the lab's seeds.
[[nodiscard]] PolicyReport report_policy(const ScenarioRunner& runner, std::vector<MixRun> runs);

}  // namespace infill
