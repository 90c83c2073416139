#pragma once

#include "bench/traffic/windows.hpp"
#include "planner/trials/trial.hpp"

namespace infill {

/// A `Schedule` decides which runs a trial makes: how long they are, how many, and which traffic
/// each replays. A search makes hundreds of trials, so each may simulate only so many kernels.
class Schedule {
 public:
  /// A `CloseUp` is an extra run for a tenant whose requests are too rare for the others to test.
  /// The long gaps between its requests are cut short.
  struct CloseUp {
    Duration length{};
    Playback own{};           ///< The playback for the rare tenant, apart from the dealing.
    Seconds others_window{};  ///< Where the other tenants' traffic starts.
  };

  Schedule(const CardModel& card, const Setup& setup, const TrialOptions& options);

  [[nodiscard]] Duration length() const noexcept { return length_; }
  /// Returns where each run starts in the recorded traffic. A trial may make that many runs.
  [[nodiscard]] const std::vector<Seconds>& windows() const noexcept { return windows_; }
  /// Returns the number of runs that every trial makes, unless it fails first.
  [[nodiscard]] std::size_t least_runs() const noexcept { return least_runs_; }

  /// Returns the number of requests that a replica expects in all the runs.
  [[nodiscard]] double expected_requests(std::size_t replica) const;

  /// Returns a run in which a replica gets about this many requests. Returns nullopt if that would
  /// take too long, or if the user has chosen the runs.
  [[nodiscard]] std::optional<CloseUp> close_up(std::size_t replica, double requests,
                                                std::uint64_t seed) const;

 private:
  void choose_length();
  void choose_windows();

  const CardModel& card_;
  const Setup& setup_;
  const TrialOptions& options_;
  std::vector<Flow> flows_;
  std::vector<double> rates_;  // Each replica's mean requests a second.
  Seconds longest_request_{};
  // The lowest of `rates_` among the replicas that have a target, if any has one.
  std::optional<double> slowest_rate_;
  Seconds affordable_{};  // The time that the trial may simulate, in all its runs.
  Duration length_{};
  bool is_as_given_ = false;  // Whether the runs have the length that the user gave.
  std::vector<Seconds> windows_;
  std::size_t least_runs_ = 0;
};

}  // namespace infill
