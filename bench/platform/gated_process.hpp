#pragma once

#include <deque>
#include <unordered_map>

#include "bench/platform/platform.hpp"
#include "model/noise.hpp"
#include "packer/gate/estimate.hpp"
#include "packer/gate/shares.hpp"
#include "packer/gate/spell_watch.hpp"

namespace infill {

/// The assumed time by which a sleeping thread wakes late.
inline constexpr Duration wake_delay = std::chrono::microseconds(50);

/// A `GatedProcess` models one program under `infill run`, as a process of a `SlicedCard`. It
/// drives the state machines of packer/gate/ as the proxy does, so it too must time a kernel before
/// it knows how long that takes.
///
/// The program launches as far ahead as the gate lets it, but a launch that followed a gap in the
/// recording is not made before its recorded time. It never makes up for time that it has lost.
class GatedProcess {
 public:
  /// The replay and the conditions must outlive the process.
  GatedProcess(const Participant& who, double weight, const Replay& replay,
               const Conditions& conditions);

  void seed(std::uint64_t seed) { noise_ = Noise(seed, tenant_); }
  void submit(std::size_t index, Duration now);

  // These three are for `SlicedCard`.
  [[nodiscard]] Duration ready_at() const noexcept {
    return queue_.empty() ? Duration::max() : queue_.front().ready_at;
  }
  [[nodiscard]] Duration time_left() const noexcept { return queue_.front().left; }
  std::optional<Duration> run(Duration time, Duration now);

  /// Returns when the process's threads next have something to do.
  [[nodiscard]] Duration acts_at() const noexcept { return std::min(launch_at_, look_at_); }
  /// Makes the launch or the look that is due at `acts_at`. Returns whether a busy spell has begun
  /// or ended.
  bool act(Duration now, const gate::Surroundings& around);
  /// Makes a process that is held ask again by `time`.
  void wake(Duration time) noexcept;

  [[nodiscard]] bool has_target() const noexcept { return spell_.has_value(); }
  /// Adds what a process with a target shows to the others.
  void show_flag(gate::Surroundings& around) const noexcept;
  [[nodiscard]] Duration held() const noexcept { return gate_.held(); }

  /// Takes a batch process's sample for the review of the shares, and returns whether it has work.
  bool sample(Duration now) noexcept;

  gate::Claim claim;

 private:
  struct Job {
    const Replay::Request* request;
    Duration submitted;
    Duration host_start;  // The time from which its recorded offsets count.
  };
  // A `Launched` is an operation that waits on the card, or runs there.
  struct Launched {
    Duration ready_at;
    Duration left;
    Duration launched_at;
    Duration piece{};                     // The estimated time of the piece that it ends, if any.
    gate::Estimate* timed = nullptr;      // The estimate that its time goes to, if it is timed.
    std::optional<Duration> submitted{};  // If it ends a request, when that was submitted.
  };

  [[nodiscard]] bool is_eager() const noexcept { return replay_.mode() == LaunchMode::recorded; }
  [[nodiscard]] gate::Estimate& next_estimate();
  [[nodiscard]] bool may_launch(Duration now, const gate::Surroundings& around);
  void launch(Duration now);
  void follow(Launched& launched, gate::Estimate& estimate);
  void plan_launch(Duration earliest);

  std::size_t tenant_;
  const Replay& replay_;
  const Conditions& conditions_;
  Noise noise_;
  std::deque<Job> jobs_;  // The requests that have yet to be launched in full.
  std::size_t next_ = 0;  // The index of the first job's next operation.
  std::deque<Launched> queue_;
  Duration launch_at_ = Duration::max();
  Duration ended_at_{};  // When the last operation ended.

  // These are for a process with a target.
  std::optional<gate::SpellWatch> spell_;
  Duration look_at_ = Duration::max();
  std::int64_t launches_ = 0;

  // These are for batch work.
  gate::BatchGate gate_;
  gate::WorkMeter meter_;
  std::unordered_map<std::int64_t, gate::Estimate> estimates_;
  Duration unmarked_{};
  Duration in_flight_{};
  bool awaits_own_work_ = false;
};

}  // namespace infill
