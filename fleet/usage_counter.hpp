#pragma once

#include <array>
#include <deque>
#include <limits>
#include <map>
#include <unordered_map>

#include "fleet/occupancy_timeline.hpp"

namespace infill::fleet {

struct UsageOptions {
  /// A free GPU shows up to 55 MiB in use, and a CUDA context takes over 100.
  double idle_mib = 100;
  Time step = 0;  ///< Between samples; 0 to infer it.
  Span window = {0, std::numeric_limits<Time>::max()};
};

/// How long GPUs were seen, and how long they had a process.
struct Usage {
  Time known = 0;
  Time occupied = 0;

  [[nodiscard]] std::optional<double> occupancy() const noexcept {
    return known > 0 ? std::optional(static_cast<double>(occupied) / static_cast<double>(known))
                     : std::nullopt;
  }
};

/// docs/fleet.md defines these.
struct FleetReport {
  struct Row {
    std::string name;
    std::string model{};   ///< Of a GPU.
    std::size_t gpus = 0;  ///< Of an owner.
    Usage usage{};
  };

  Usage all{};
  Usage assigned{};
  bool has_hours = false;  ///< Otherwise there are only snapshots, and usage counts those.
  std::optional<Span> period{};
  Time unknown = 0;  ///< GPU-seconds of the period without a sample.
  std::optional<double> peak{};
  std::optional<double> utilization{};
  std::optional<double> sm_activity{};
  std::optional<double> sm_occupancy{};
  std::vector<Row> gpus{};
  std::vector<Row> owners{};  ///< The most unoccupied time first.
  std::vector<std::pair<Time, double>>
      history{};  ///< Occupancy in a few hundred parts of the period.
  std::vector<std::string> inferred{};
  std::vector<std::string> warnings{};
};

/// Takes samples in any order of series, and keeps only where each series changes.
class UsageCounter {
 public:
  explicit UsageCounter(const UsageOptions& options = {}) : options_(options) {}

  /// The same series always gets the same handle.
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
  std::map<Metric, std::pair<std::int64_t, double>> impossible_;  // How many, and the last.
};

}  // namespace infill::fleet
