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
    accounts_.resize(tenants);
    ways_ = {};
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
    for (const auto& [served, id] : shares.busy()) {
      Account& account = accounts_[id];
      const Micros done = flights.all_done(id, now);
      account.latest = done - std::exchange(account.done, done);
      // A tenant that was idle when the round began has no reading from then.
      counts &= std::exchange(account.round, round_ + 1) == round_;
    }
    if (counts) score_round(shares);
    ++round_;
    elapsed_ = {};
    is_measuring_ = true;
    if (!counts) return;

    const auto& [shared, split] = ways_;
    const bool was_split = is_split_;
    is_split_ = shared.rounds == 0 ? split.rounds < 2 : split.hope() > shared.hope();
    is_measuring_ = is_split_ == was_split;
  }

  [[nodiscard]] bool is_split() const noexcept { return is_split_; }

 private:
  struct Account {
    Micros done{};  // All the work that the tenant had done when round number `round` began.
    std::uint64_t round = 0;
    Micros latest{};                    // Its work in the latest round.
    std::array<Micros, 2> mean_work{};  // Its mean work in a round, for each of `ways_`.
  };

  struct Way {
    double score = 0;
    double rounds = 0;
    Micros mean_time{};  // The mean length of its rounds.

    // Returns how high the true score might be. That rises while the way is not tried.
    [[nodiscard]] double hope() const noexcept {
      return score + (tuned::trial_doubt / std::sqrt(rounds));
    }
  };

  // The logarithms are of mean speeds. A single round's would let the rounds in which a tenant
  // happened to do little outweigh all the others.
  void score_round(const FairShares& shares) noexcept {
    for (Way& way : ways_) way.rounds *= 1 - tuned::trial_fading;
    const std::size_t index = is_split_ ? 1 : 0;
    auto& [score, rounds, mean_time] = ways_[index];
    mean_time += (elapsed_ - mean_time) / ++rounds;
    score = 0;
    for (const auto& [served, id] : shares.busy()) {
      Micros& work = accounts_[id].mean_work[index];
      work += (accounts_[id].latest - work) / rounds;
      score += shares.part(id) *
               std::log(std::max<Micros>(work, tuned::longest_piece / rounds) / mean_time);
    }
  }

  bool is_split_ = true;
  bool is_measuring_ = false;
  std::array<Way, 2> ways_{};  // Shared SMs, and then split ones.
  Micros elapsed_{};           // The time of the present round.
  std::uint64_t round_ = 0;    // The number of that round.
  std::vector<Account> accounts_;
};

}  // namespace infill
