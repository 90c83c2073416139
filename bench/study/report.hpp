#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "bench/card/monitor.hpp"
#include "bench/study/runner.hpp"
#include "bench/study/statistics.hpp"

// These types hold the results of a study. docs/glossary.md defines their figures.

namespace infill {

/// A `Margin` is half the width of a figure's 95% confidence interval, estimated from how the
/// figure varies with the seed.
using Margin = std::optional<double>;

/// A `Limit` says why a tenant did not get more done.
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
  std::optional<bool> target_met{};  ///< This is nullopt for batch work.
  /// Whether the runs neither met the target nor plainly missed it, because they had too few of the
  /// tenant's requests or a recording is incomplete. `target_met` is then true.
  bool is_untested = false;
  double left_out_share = 0;  ///< The share of its recording's kernel time that is in no request.
  /// How many times as fast the tenant would run as a graph. It is set only if the tenant is
  /// launch-bound.
  std::optional<double> capture_gain{};
  bool overloaded = false;
  bool overloaded_alone = false;  ///< Whether it falls behind even with the card to itself.
  Limit limit{};
  std::int64_t offered = 0;
  std::int64_t completed = 0;
  std::int64_t backlog = 0;
  /// The fraction of the elapsed time in which the tenant had work waiting and nothing in flight.
  double held_share = 0;
  int lane_sms = 0;  ///< The SMs of the tenant's narrow lane at the end of the first seed's run.
  /// The part of its running time that the tenant spent off a lane that it should keep to.
  std::optional<double> off_lane_share{};
  /// The range of the tenant's times alone, if they were estimated from another card's.
  std::optional<TimeRange> time_range{};
  Margin share_margin{};
  Margin p99_margin_us{};
  /// The fraction of the card's SM time that the tenant's work needs, in equal time bins across
  /// `Report::window`.
  std::vector<double> sm_use{};
  std::vector<TenantRun> runs{};  ///< The tenant's run for each seed.

  [[nodiscard]] bool p99_is_rough() const noexcept { return is_rough_p99(offered); }
};

/// A `Goodput` is the largest multiple of all request rates that a policy sustains.
struct Goodput {
  double multiple = 0;
  Margin margin{};
  PolicyChoice policy{};  ///< The policy, with the settings that reach this multiple.
  bool is_tested = true;  ///< Whether every target had enough requests at this multiple.
};

struct PolicyReport {
  std::string name;
  PolicyChoice choice{};  ///< The policy, with the settings that were given or tuned.
  double work_rate = 0;
  std::optional<double> saved_share{};
  std::optional<double> reclaimed_share{};
  /// The share of the GPU time that perfect packing would save, of which the reclaimed share is a
  /// part.
  std::optional<double> reclaimable_share{};
  double gpu_seconds_saved = 0;
  double geometric_mean_share = 0;
  Margin work_rate_margin{};
  Margin saved_margin{};
  Margin reclaimed_margin{};
  Margin geometric_mean_margin{};
  std::optional<Goodput> goodput{};
  std::vector<TenantReport> tenants{};
  /// Whether the figures were measured, or predicted from complete recordings.
  bool has_whole_load = true;

  /// Returns whether no target was missed. Some may be untested.
  [[nodiscard]] bool targets_met() const noexcept;
  [[nodiscard]] bool is_overloaded() const noexcept;
  /// Returns whether the runs had the whole load, and enough requests to test every target.
  [[nodiscard]] bool is_tested() const noexcept;
  /// Returns "overloaded", "targets missed", "untested" or "ok".
  [[nodiscard]] const char* verdict() const noexcept;
};

/// A `MixReport` has the results of some of the tenants, under each of several policies.
using MixReport = std::vector<PolicyReport>;

/// An `Alternative` is how a report's subject fares if one assumption of the model is wrong.
struct Alternative {
  std::string name;
  std::string supposition;  ///< Words that follow "If".
  PolicyReport subject;
};

struct Report {
  std::string source;
  GpuSpec gpu;
  Duration duration{};
  std::uint64_t seed = 0;  ///< The first of the consecutive seeds.
  std::size_t seeds = 1;
  bool is_tuned = false;
  std::vector<std::string> assumptions;
  std::vector<std::string> replayed{};  ///< Lines that say what recorded traffic was replayed.
  std::vector<std::string> warnings;
  std::vector<PolicyReport> policies;
  /// The results of each pair of tenants, and of each random mix, without the other tenants.
  std::vector<MixReport> pairs{};
  std::vector<MixReport> mixes{};
  std::vector<Alternative> alternatives{};
  /// The interval of the first run that `TenantReport::sm_use` covers.
  Interval window{};
  /// Whether the noise became low enough. It is set only if runs were repeated to lower the noise.
  std::optional<bool> is_settled{};
  std::optional<CardRecord> card{};
  /// For a measured report, the same study on the model.
  std::shared_ptr<const Report> prediction{};

  [[nodiscard]] const PolicyReport* find(std::string_view name) const noexcept;
  /// Returns the policy that the report is about: infill, or else `run`, or else the last.
  [[nodiscard]] const PolicyReport& subject() const noexcept {
    for (const char* const ours : {"infill", "run"}) {
      if (const PolicyReport* const found = find(ours)) return *found;
    }
    return policies.back();
  }

  /// Returns the baselines that ran, other than the subject. A setting of infill is no baseline.
  [[nodiscard]] std::vector<const PolicyReport*> rivals() const;
  /// Returns the rival that saves most among those whose verdict is "ok", or null if none is.
  [[nodiscard]] const PolicyReport* best_rival() const;

  /// Returns `infill`'s mean share over that of `streams`, if both ran and `streams` met every
  /// target.
  [[nodiscard]] std::optional<double> gain_over_streams() const noexcept;
};

/// Pools one policy's runs into a report. `runs` has one run for each of the runner's seeds.
[[nodiscard]] PolicyReport report_policy(const ScenarioRunner& runner, std::vector<MixRun> runs);

}  // namespace infill
