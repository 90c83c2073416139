#include <deque>

#include <gtest/gtest.h>

#include "packer/gate/estimate.hpp"
#include "packer/gate/shares.hpp"
#include "packer/gate/spell_watch.hpp"

namespace infill::test {
namespace {

using namespace std::chrono_literals;
using Wait = gate::BatchGate::Wait;

TEST(SpellWatch, ASpellOutlastsTheHostGapsOfAnEagerModel) {
  gate::SpellWatch spell(10ms);
  const auto drained = [] { return true; };
  spell.begin(0us);
  EXPECT_FALSE(spell.look(50us, 1, drained));
  EXPECT_FALSE(spell.look(100us, 1, drained));
  EXPECT_EQ(spell.next_look(100us), 100us + gate::linger);
  EXPECT_FALSE(spell.look(100us + gate::linger, 2, drained));
  EXPECT_FALSE(spell.look(1ms, 2, [] { return false; }));
  EXPECT_FALSE(spell.look(2ms, 2, drained));
  EXPECT_TRUE(spell.look(2ms + gate::linger, 2, drained));
  EXPECT_EQ(spell.room(), (10ms - 2ms) / gate::rooms_per_spare_time);
}

TEST(SpellWatch, TheDriverIsNotAskedWhileLaunchesGoOn) {
  gate::SpellWatch spell(1ms);
  spell.begin(0us);
  int questions = 0;
  for (int launches = 1; launches < 5; ++launches)
    spell.look(launches * 50us, launches, [&] { return ++questions > 0; });
  EXPECT_EQ(questions, 0);
}

TEST(BatchGate, ABusyTargetHoldsEveryLaunchUntilOnlyATrickleIsDue) {
  gate::BatchGate batch;
  const gate::Surroundings busy{.is_target_busy = true, .room = 1ms};
  EXPECT_EQ(batch.ask(1s, busy, {}).until, 1s + gate::longest_hold);
  Duration launched{};
  Duration now = 1s;
  while (now < 11s + gate::longest_hold) {
    const auto [wait, until] = batch.ask(now, busy, {});
    if (wait == Wait::none) batch.charge(100us);
    launched += wait == Wait::none ? 100us : 0us;
    now = wait == Wait::none ? now : until;
  }
  EXPECT_NEAR(Seconds(launched).count(), 10 * gate::trickle, 0.01);
  EXPECT_NEAR(Seconds(batch.held()).count(), 10.25, 0.05);
  EXPECT_EQ(batch.ask(now, {.room = 1ms}, {}).wait, Wait::none);
}

TEST(BatchGate, WorkInFlightIsBoundedByItsPartOfTheRoom) {
  gate::BatchGate batch;
  EXPECT_EQ(batch.ask(0s, {}, 1h).wait, Wait::none);
  EXPECT_FALSE(batch.makes_piece(1h));
  const gate::Surroundings beside{.room = 2ms, .allowance = {.part = 0.5}};
  EXPECT_EQ(batch.ask(0s, beside, 999us).wait, Wait::none);
  EXPECT_EQ(batch.ask(0s, beside, 1ms).wait, Wait::for_own_work);
  EXPECT_TRUE(batch.makes_piece(500us));
  EXPECT_EQ(batch.ask(1s, beside, 1ms).wait, Wait::for_own_work);
  EXPECT_EQ(batch.held(), 0s);
}

TEST(BatchGate, IdleTimeIsNotSavedUpBeyondTheWindow) {
  gate::BatchGate batch;
  const gate::Surroundings paced{.allowance = {.part = 0.2, .pace = 0.2}};
  batch.ask(0s, paced, {});
  Duration launched{};
  for (; batch.ask(1h, paced, {}).wait == Wait::none; launched += 1ms) batch.charge(1ms);
  EXPECT_NEAR(Micros(launched) / gate::pace_window, 0.2, 0.021);
}

TEST(Estimate, ASliceOfAnotherProcessIsIgnoredAndALastingChangeIsFollowed) {
  gate::Estimate estimate;
  for (const Duration timing : {2100us, 100us, 100us, 2100us, 100us}) estimate.learn(timing);
  EXPECT_EQ(estimate.time(), 100us);
  for (int i = 0; i < 10; ++i) estimate.learn(1ms);
  EXPECT_NEAR(Micros(estimate.time()).count(), 1000, 10);
}

TEST(Estimate, LaunchesBeforeTheFirstTimingAreChargedAfterwards) {
  gate::Estimate estimate;
  int timed = 0;
  for (int i = 0; i < 50; ++i) {
    timed += estimate.wants_timing() ? 1 : 0;
    estimate.launch(estimate.wants_timing());
  }
  EXPECT_EQ(timed, gate::first_timings);
  EXPECT_EQ(estimate.learn(6ms), 50 * (6ms - gate::unknown_time));
  EXPECT_EQ(estimate.learn(5ms), -50ms);
}

// Reviews the shares on a card that divides its time evenly among the processes that want it.
class GateShares : public testing::Test {
 protected:
  void add(gate::Claim claim, double demand = 1) {
    claims_.push_back(&storage_.emplace_back(std::move(claim)));
    demands_.push_back(demand);
  }

  // Returns the part of the card that each process gets once the paces have settled.
  std::vector<double> settle() {
    std::vector<double> got(claims_.size());
    for (int review = 0; review < 40; ++review) {
      std::ranges::fill(got, 0);
      for (int slices = 1000, before = 0; slices > 0 && slices != before;) {
        before = slices;
        for (std::size_t i = 0; i < got.size(); ++i) {
          if (got[i] + 1e-9 >= std::min(demands_[i], claims_[i]->allowance.pace.value_or(1)))
            continue;
          got[i] += 0.001;
          --slices;
        }
      }
      for (std::size_t i = 0; i < got.size(); ++i) {
        const auto part = [](double of) {
          return std::chrono::round<Duration>(of * gate::review_interval);
        };
        claims_[i]->totals.worked += part(got[i]);
        claims_[i]->totals.wanting += part(got[i] < demands_[i] - 0.002 ? 1 : demands_[i]);
      }
      gate::review_shares(claims_, gate::review_interval);
    }
    return got;
  }

  std::deque<gate::Claim> storage_;
  std::vector<gate::Claim*> claims_;
  std::vector<double> demands_;
};

TEST_F(GateShares, FollowTheWeights) {
  for (const double weight : {5, 4, 1}) add({claims_.size(), weight});
  const std::vector<double> got = settle();
  EXPECT_NEAR(got[0], 0.5, 0.01);
  EXPECT_NEAR(got[1], 0.4, 0.01);
  EXPECT_NEAR(got[2], 0.1, 0.01);
}

TEST_F(GateShares, TenProcessesOfOneTenantGetWhatOneDoes) {
  add({.tenant = 1});
  for (int i = 0; i < 10; ++i) add({.tenant = 2});
  EXPECT_NEAR(settle()[0], 0.5, 0.02);
}

TEST_F(GateShares, TenTenantsOfOneUserGetWhatOneDoes) {
  add({.tenant = 0, .user = 1000});
  for (std::uint64_t i = 1; i <= 10; ++i) add({.tenant = i, .user = 1001});
  EXPECT_NEAR(settle()[0], 0.5, 0.02);
}

TEST_F(GateShares, WeightsInAGroupDivideOnlyItsShare) {
  add({.tenant = 0});
  add({.tenant = 1, .weight = 30, .group = "team", .user = 1});
  add({.tenant = 2, .weight = 10, .group = "team", .user = 2});
  const std::vector<double> got = settle();
  EXPECT_NEAR(got[0], 0.5, 0.01);
  EXPECT_NEAR(got[1], 0.375, 0.01);
}

TEST_F(GateShares, EqualsAreLeftToTheCard) {
  for (std::uint64_t i = 0; i < 3; ++i) add({.tenant = i});
  settle();
  for (const gate::Claim* claim : claims_) EXPECT_FALSE(claim->allowance.pace);
}

TEST_F(GateShares, WhatAHeavyTenantDoesNotWantGoesToTheOthers) {
  add({.tenant = 0, .weight = 100}, 0.2);
  add({.tenant = 1});
  const std::vector<double> got = settle();
  EXPECT_NEAR(got[0], 0.2, 0.01);
  EXPECT_NEAR(got[1], 0.8, 0.01);
}

}  // namespace
}  // namespace infill::test
