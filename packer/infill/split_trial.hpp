#pragma once

#include <array>
#include <cmath>

#include "packer/infill/fair_shares.hpp"
#include "packer/infill/flights.hpp"

namespace infill {

/// Decides whether batch tenants keep to their lanes, or share the whole device. Curves may be
/// wrong, and a card may not keep lanes apart, so it measures both ways in rounds. It keeps the way
/// with the higher weighted sum of the logarithms of the tenants' speeds, and tries the other at
/// times.
class SplitTrial {
 public:
  /// Forgets what was measured, since the tenants or their lanes have changed.
  void restart(std::size_t tenants) {
    readings_.resize(tenants);
    scores_ = {};
    is_split_ = true;
    interrupt();
  }

  /// Drops the present round, in which the lanes could not be used.
  void interrupt() noexcept {
    elapsed_ = {};
    is_measuring_ = false;
  }

  /// Notes `time`, up to `now`, in which batch work ran and the lanes could have been used.
  void advance(Micros time, Micros now, const FairShares& shares, const Flights& flights) noexcept {
    elapsed_ += time;
    // After a change, half a round goes unmeasured, while the flights of the other way end.
    if (elapsed_ < (is_measuring_ ? tuned::trial_round : tuned::trial_round / 2)) return;
    bool counts = is_measuring_;
    double score = 0;
    for (const auto& [served, id] : shares.busy()) {
      const Reading before = std::exchange(readings_[id], {flights.all_done(id, now), round_ + 1});
      counts &= before.round == round_;  // A tenant that was idle at the start has no reading.
      const Micros work = std::max<Micros>(readings_[id].done - before.done, tuned::longest_piece);
      score += shares.part(id) * std::log(work / elapsed_);
    }
    ++round_;
    elapsed_ = {};
    is_measuring_ = true;
    if (!counts) return;

    for (Score& way : scores_) way.rounds *= 1 - tuned::trial_fading;
    auto& [mean, rounds] = scores_[is_split_ ? 1 : 0];
    mean += (score - mean) / ++rounds;
    const auto& [shared, split] = scores_;
    const bool was_split = is_split_;
    is_split_ = shared.rounds == 0 ? split.rounds < 2 : split.hope() > shared.hope();
    is_measuring_ = is_split_ == was_split;
  }

  [[nodiscard]] bool is_split() const noexcept { return is_split_; }

 private:
  // A `Reading` is all the work that a tenant had done when a round began.
  struct Reading {
    Micros done{};
    std::uint64_t round = 0;
  };

  struct Score {
    double mean = 0;
    double rounds = 0;

    // Returns how high the true score might be. That rises while the way is not tried.
    [[nodiscard]] double hope() const noexcept {
      return mean + (tuned::trial_doubt / std::sqrt(rounds));
    }
  };

  bool is_split_ = true;
  bool is_measuring_ = false;
  std::array<Score, 2> scores_{};  // Those of shared and of split SMs.
  Micros elapsed_{};               // The time of the present round.
  std::uint64_t round_ = 0;        // The number of that round.
  std::vector<Reading> readings_;
};

}  // namespace infill
