#pragma once

#include <array>
#include <deque>
#include <limits>
#include <map>
#include <unordered_map>

#include "fleet/occupancy_timeline.hpp"

namespace infill::fleet {

struct UsageOptions {
  /// The most memory that a GPU without a process may have in use. A free GPU shows up to 55 MiB,
  /// and a CUDA context takes over 100.
  double idle_mib = 100;
  Time step = 0;  ///< The seconds between samples, or 0 to infer them.
  /// Samples with a time outside this span are ignored.
  Span window = {0, std::numeric_limits<Time>::max()};
};

/// The GPU-seconds for which GPUs were seen, and for which they had a process.
struct Usage {
  Time known = 0;
  Time occupied = 0;

  [[nodiscard]] std::optional<double> occupancy() const noexcept {
    return known > 0 ? std::optional(static_cast<double>(occupied) / static_cast<double>(known))
                     : std::nullopt;
  }
};

/// The figures that `infill fleet` reports, which docs/fleet.md defines.
struct FleetReport {
  struct Row {
    std::string name;
    std::string model{};   ///< The GPU's model. Only a GPU's row has one.
    std::size_t gpus = 0;  ///< The number of GPUs, in an owner's row.
    Usage usage{};
  };

  Usage all{};
  Usage assigned{};
  /// Whether `Usage` is in seconds. If the logs hold only snapshots, it counts those.
  bool has_hours = false;
  std::optional<Span> period{};
  Time unknown = 0;  ///< The GPU-seconds of the period that have no sample.
  std::optional<double> peak{};
  std::optional<double> utilization{};
  std::optional<double> sm_activity{};
  std::optional<double> sm_occupancy{};
  std::vector<Row> gpus{};
  std::vector<Row> owners{};  ///< The owners, with the most unoccupied time first.
  /// The start and the occupancy of each of a few hundred equal parts of the period.
  std::vector<std::pair<Time, double>> history{};
  /// Sentences that say for which GPUs a process was inferred, and from what.
  std::vector<std::string> inferred{};
  std::vector<std::string> warnings{};
};

/// Turns samples into a `FleetReport`. Series may be interleaved in any order, and only the moments
/// at which each series changes are stored.
class UsageCounter {
 public:
  explicit UsageCounter(const UsageOptions& options = {}) : options_(options) {}

  /// Returns the handle that `add` takes. Opening a series again returns the same handle.
  [[nodiscard]] std::size_t open(const Series& series);
  void add(std::size_t handle, When when, double value);

  [[nodiscard]] FleetReport finish() &&;

 private:
  struct Mean {
    double sum = 0;
    double weight = 0;
  };
  struct Gpu {
    std::string name;
    std::string model;
    std::vector<std::size_t> channels{};
    std::array<Mean, metric_count> means{};
    std::int64_t last_snapshot = 0;
    Time snapshots = 0;
    bool is_seen = false;
  };
  /// Holds the samples of one series.
  struct Channel {
    std::size_t gpu = 0;
    Metric metric = Metric::processes;
    std::string owner;
    int mig_slices = 0;
    OccupancyTimeline timed;
    OccupancyTimeline untimed{1};
    bool has_values = false;
    bool is_partial = false;
  };
  struct Totals;

  std::size_t gpu_of(const Series& series);
  void count(const Gpu& gpu, bool is_timed, Totals& totals) const;
  [[nodiscard]] std::optional<double> mean_of(Metric metric, const FleetReport& report) const;
  [[nodiscard]] Time usual_step() const;

  UsageOptions options_;
  std::deque<Gpu> gpus_;
  std::multimap<std::string, std::size_t> by_name_;
  std::deque<Channel> channels_;
  std::unordered_map<std::string, std::size_t> by_key_;
  bool has_timed_ = false;
  bool has_untimed_ = false;
  std::int64_t blanks_ = 0;
  // For each metric, the number of values that were out of range, and the last such value.
  std::map<Metric, std::pair<std::int64_t, double>> impossible_;
};

}  // namespace infill::fleet
