#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

#include "packer/gate/constants.hpp"

namespace infill::gate {

/// An `Allowance` is what the review of the shares gives one batch process.
struct Allowance {
  /// The process's part of all the batch work on the GPU.
  double part = 1;
  /// The most GPU time that it may launch for each unit of time, if there is a limit.
  std::optional<double> pace{};
};

/// `Surroundings` is all that a batch process knows of the others on its GPU.
struct Surroundings {
  bool is_target_busy = false;  ///< Whether any program with a target is in a busy spell.
  /// The least room that any other process leaves to batch work, or nullopt if there is no other.
  std::optional<Duration> room{};
  Allowance allowance{};

  void leave_room(Duration most) noexcept { room = std::min(room.value_or(most), most); }
};

/// Decides whether a batch process may make its next launch. constants.hpp explains the words.
class BatchGate {
 public:
  enum class Wait : std::uint8_t {
    none,
    for_target,    ///< A program with a target is busy.
    for_pace,      ///< The process has had more than its share.
    for_own_work,  ///< The process has as much in flight as there is room for.
  };
  struct Verdict {
    Wait wait = Wait::none;
    /// When to ask again if the surroundings and the work in flight stay as they are.
    Duration until = Duration::max();
  };

  /// `in_flight` is the estimated time of the pieces that have not been seen to end.
  Verdict ask(Duration now, const Surroundings& around, Duration in_flight) noexcept {
    account(now);
    room_.reset();
    if (around.room) {
      room_ = std::max(std::chrono::duration_cast<Duration>(*around.room * around.allowance.part),
                       least_room / 2);
    }
    Verdict verdict = verdict_of_others(now, around);
    if (verdict.wait == Wait::none && room_ && in_flight >= *room_) verdict = {Wait::for_own_work};
    wait_ = verdict.wait;
    return verdict;
  }

  /// Charges the process for launching work that takes `time`.
  void charge(Duration time) noexcept {
    if (pace_) credit_ -= time;
  }

  /// Returns whether a stream's latest launches, which take `time`, make a piece. The process then
  /// puts an event behind them, and they count as in flight until it has passed. Two pieces fit in
  /// the room, so that one runs while the end of the other is being noticed.
  [[nodiscard]] bool makes_piece(Duration time) const noexcept {
    return room_ && time >= *room_ / 2;
  }

  [[nodiscard]] bool is_held() const noexcept {
    return wait_ == Wait::for_target || wait_ == Wait::for_pace;
  }
  /// Returns the total time for which the process has been held for others.
  [[nodiscard]] Duration held() const noexcept { return held_; }
  /// Returns the part of `held` that was for programs with a target.
  [[nodiscard]] Duration yielded() const noexcept { return yielded_; }

 private:
  // Adds up the time since `ask` was last called. Credit does not grow while a target holds
  // everyone.
  void account(Duration now) noexcept {
    const Duration elapsed = std::max(now - asked_at_, Duration{});
    asked_at_ = now;
    if (is_held()) held_ += elapsed;
    if (is_held() && busy_since_) yielded_ += elapsed;
    if (pace_ && wait_ != Wait::for_target)
      credit_ = std::min(credit_ + (*pace_ * Micros(elapsed)), *pace_ * Micros(pace_window));
    // After so long without a launch, a busy target may well be in another spell than the last.
    if (elapsed > longest_hold) busy_since_.reset();
  }

  Verdict verdict_of_others(Duration now, const Surroundings& around) noexcept {
    pace_ = around.allowance.pace;
    if (!around.is_target_busy) {
      busy_since_.reset();
    } else {
      if (!busy_since_) busy_since_ = now;
      if (now < *busy_since_ + longest_hold) return {Wait::for_target, *busy_since_ + longest_hold};
      pace_ = trickle * around.allowance.part;
    }
    if (!pace_) {
      credit_ = {};
      return {};
    }
    const Micros whole_turn =
        std::min<Micros>(std::min(turn, room_.value_or(turn)), *pace_ * Micros(pace_window) / 2);
    const Micros lacking = (wait_ == Wait::for_pace ? whole_turn : Micros{}) - credit_;
    if (lacking <= Micros{}) return {};
    return {Wait::for_pace,
            now + std::chrono::ceil<Duration>(std::min<Micros>(lacking / *pace_, review_interval))};
  }

  Wait wait_ = Wait::none;
  Duration asked_at_{};
  std::optional<Duration>
      busy_since_;  // Since when some target has been seen busy without a break.
  std::optional<Duration> room_;
  std::optional<double> pace_;
  Micros credit_{};  // The GPU time that the pace has allowed, less what was launched.
  Duration held_{};
  Duration yielded_{};
};

}  // namespace infill::gate
