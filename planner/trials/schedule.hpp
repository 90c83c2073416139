#pragma once

#include "bench/traffic/windows.hpp"
#include "planner/trials/trial.hpp"

namespace infill {

/// A `Schedule` decides which runs a trial makes: how long they are, how many, and which traffic
/// each replays. A search makes hundreds of trials, so each may simulate only so many kernels.
class Schedule {
 public:
  struct Run {
    Seconds start{};  ///< Where the run starts in the recorded traffic.
    Duration length{};
    /// Whether it replays one tenant's sharpest burst. Such a run may be too short to time batch
    /// work.
    bool is_burst = false;
  };

  Schedule(const CardModel& card, const Setup& setup, const TrialOptions& options);

  /// Returns the runs that the trial may make.
  [[nodiscard]] const std::vector<Run>& runs() const noexcept { return runs_; }
  /// Returns how many of those it must make, unless it fails first.
  [[nodiscard]] std::size_t least_runs() const noexcept { return least_runs_; }

  /// Returns the number of requests that a replica expects in all the runs.
  [[nodiscard]] double expected_requests(std::size_t replica) const;

  /// Returns the run at a replica's peak in which it gets about this many requests.
  [[nodiscard]] Run around_peak(std::size_t replica, double requests) const;

  /// Returns a run at a replica's peak, long enough to show whether its queue grows.
  [[nodiscard]] Run stress_run(std::size_t replica) const;

  /// Returns the longest that a close-up may be, or nullopt if the trial may make none.
  [[nodiscard]] std::optional<Duration> longest_close_up() const;

 private:
  void choose_length();
  void choose_runs();
  [[nodiscard]] std::vector<Seconds> choose_windows(std::size_t count) const;

  const CardModel& card_;
  const Setup& setup_;
  const TrialOptions& options_;
  std::size_t seeds_;
  std::vector<Flow> flows_;    // The one that keeps its replicas busiest comes first.
  std::vector<double> rates_;  // Each replica's mean requests a second.
  // The lowest of `rates_` among the replicas that have a target, if any has one.
  std::optional<double> slowest_rate_;
  Seconds longest_request_{};
  Seconds longest_arriving_{};  // The longest request of a tenant that has a rate.
  Seconds affordable_{};        // The time that the trial may simulate, in all its runs.
  Duration length_{};
  bool is_as_given_ = false;  // Whether the runs have the length that the user gave.
  std::vector<Run> runs_;
  std::size_t least_runs_ = 0;
};

}  // namespace infill
