#pragma once

#include <array>
#include <deque>
#include <map>
#include <memory>
#include <set>
#include <unordered_map>

#include "fleet/samples/timeline.hpp"

namespace infill::fleet {

/// The most memory that a desktop or the driver is taken to hold unseen. Drivers reserve about 600
/// MiB of an H200 or an L40S, which some tools count as used.
inline constexpr double most_unexplained_mib = 1024;

/// How much the memory of a GPU without a process varies.
inline constexpr float reserved_slack_mib = 10;

struct StoreOptions {
  /// The most memory that a GPU without a process may have in use. A free GPU shows up to 55 MiB,
  /// and a CUDA context takes over 100.
  double idle_mib = 100;
  Time step = 0;           ///< The time between samples, or 0 to infer it.
  Span window = all_time;  ///< Samples with a time outside this span are ignored.
  /// The time that divides the samples into two periods, which are then also reported apart.
  std::optional<Time> split{};
};

struct Mean {
  double sum = 0;
  double weight = 0;

  void add(double value, double with_weight) noexcept {
    sum += value * with_weight;
    weight += with_weight;
  }
  void operator+=(Mean other) noexcept { *this = {sum + other.sum, weight + other.weight}; }
  [[nodiscard]] std::optional<double> value() const noexcept {
    return weight > 0 ? std::optional(sum / weight) : std::nullopt;
  }
};

/// Collects the samples of all logs, and keeps only when each series changes its `Level`. Series
/// may be interleaved in any order. Add all samples, call `finish`, and then read the GPUs.
class SampleStore {
 public:
  /// A `Part` is a whole GPU or one of its MIG instances.
  struct Part {
    std::string instance{};
    std::string profile{};
  };
  /// A `Channel` holds the samples of one series.
  struct Channel {
    std::uint32_t gpu = 0;
    std::uint32_t part = 0;        ///< An index into its GPU's `parts`.
    std::uint32_t source = 0;      ///< An index into its GPU's `sources`.
    const Owner* owner = nullptr;  ///< The owner, or null if the series names none.
    Metric metric = Metric::processes;
    bool is_partial = false;
    float none_up_to = 0;  ///< The highest value whose level is `none`.
    float lowest = std::numeric_limits<float>::max();
    float highest = -1;           ///< This is negative until the series has a value.
    std::array<Mean, 2> means{};  ///< The means before and after the split.
    Timeline timed{};
    std::unique_ptr<Timeline> untimed{};  ///< The samples that have no time, by their snapshots.
  };
  struct Source {
    std::string name;
    Time step = 0;  ///< The step that was last settled for one of its series.
  };
  struct Gpu {
    Device device;
    std::vector<Part> parts = std::vector<Part>(1);  ///< The first is the whole GPU.
    std::vector<const Channel*> channels{};
    std::vector<Source> sources{};
    std::int64_t last_snapshot = 0;
    std::int64_t snapshots = 0;
    bool is_seen = false;
    bool has_local_times = false;
    bool has_zoned_times = false;
    // `finish` sets the rest.
    /// The best evidence of a process that the GPU has: a list, its memory, or else activity.
    Metric evidence = Metric::other_activity;
    bool has_memory = false;       ///< Whether any of its series shows the memory in use.
    float reserved_mib = 0;        ///< The driver's own memory, if the logs count it as used.
    std::optional<Span> extent{};  ///< The time that `evidence` covers, if it has times.
  };

  explicit SampleStore(const StoreOptions& options = {}) : options_(options) {}

  /// Notes what a log says about a GPU, such as its model, apart from any series.
  void describe(const Device& device);

  /// Returns the handle that `add` takes. Opening a series again returns the same handle.
  [[nodiscard]] std::size_t open(const Series& series);
  void add(std::size_t handle, When when, double value);

  /// Says that in this Prometheus job's series, the label `pod` names the exporter's own pod.
  /// `finish` then removes the owners whose `scraped_by` is this job.
  void disown(const std::string& job) { disowned_.insert(job); }

  /// Gives the time between snapshots that have no times, unless the options give it.
  void suggest_snapshot_step(Time step) noexcept {
    if (options_.step == 0) snapshot_step_ = step;
  }

  /// Returns the number of calls to `add` so far.
  [[nodiscard]] std::int64_t samples() const noexcept { return samples_; }

  void finish();

  [[nodiscard]] const StoreOptions& options() const noexcept { return options_; }
  [[nodiscard]] const std::deque<Gpu>& gpus() const noexcept { return gpus_; }
  [[nodiscard]] bool has_timed() const noexcept { return has_timed_; }
  [[nodiscard]] bool has_untimed() const noexcept { return has_untimed_; }
  /// Returns whether samples have a known length. If not, each counts for one second.
  [[nodiscard]] bool has_hours() const noexcept { return has_hours_; }
  /// Returns the median of the series' steps, after `finish`.
  [[nodiscard]] Time usual_step() const noexcept { return usual_step_; }
  [[nodiscard]] std::vector<std::string> warnings() const;

  /// Calls `visit(span, level)` for each run of a channel's samples, as `Timeline` does. The
  /// snapshots of a GPU without times follow each other from time 0.
  template <class Visit>
  void for_each_run(const Channel& channel, Visit visit) const {
    const Gpu& gpu = gpus_[channel.gpu];
    // If a series of memory goes down to what the driver reserves, its small amounts (`Level::low`)
    // are taken to be the driver's, and so no process.
    const bool has_reserved = gpu.reserved_mib > 0 && channel.metric == Metric::used_mib &&
                              channel.part == 0 &&
                              channel.lowest <= gpu.reserved_mib + reserved_slack_mib;
    const auto corrected = [&](Level level) {
      return has_reserved && level == Level::low ? Level::none : level;
    };
    if (gpu.extent) {
      channel.timed.for_each_run([&](Span span, Level level) { visit(span, corrected(level)); });
    } else if (channel.untimed) {
      channel.untimed->for_each_run([&](Span span, Level level) {
        visit(
            Span{span.start / one_minute * snapshot_step_, span.end / one_minute * snapshot_step_},
            corrected(level));
      });
    }
  }

 private:
  std::uint32_t gpu_of(const Device& device);
  std::uint32_t part_of(Gpu& gpu, const Device& device);
  const Owner* keep(const Owner& owner);
  void add_untimed(Channel& channel, std::int64_t snapshot, Level level);
  void finish_timelines();
  void drop_disowned();

  StoreOptions options_;
  std::deque<Gpu> gpus_;
  std::multimap<std::string, std::uint32_t> by_id_;
  std::deque<Channel> channels_;
  std::unordered_map<std::string, std::size_t> by_key_;
  std::set<Owner> owners_;
  std::set<std::string> disowned_;
  Time usual_step_ = one_second;
  Time snapshot_step_ = options_.step;
  bool has_timed_ = false;
  bool has_untimed_ = false;
  bool has_hours_ = false;
  std::int64_t samples_ = 0;
  std::int64_t blanks_ = 0;
  // For each metric, the number of values that were out of range, and the last such value.
  std::map<Metric, std::pair<std::int64_t, double>> impossible_;
};

}  // namespace infill::fleet
