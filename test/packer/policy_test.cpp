#include "test/packer/board.hpp"

namespace infill::test {
namespace {

bool fit(const Footprint& a, const Footprint& b) {
  return fits_beside(demand(a), std::vector{demand(b)});
}

TEST(Demand, EachResourceCanKeepTwoKernelsApart) {
  EXPECT_TRUE(fit(shape(132, 1024), shape(132, 1024)));
  EXPECT_FALSE(fit(shape(132, 1024), shape(264, 640, 16)));     // Threads.
  EXPECT_FALSE(fit(shape(132, 1024), shape(132, 1024, 40)));    // Registers.
  EXPECT_FALSE(fit(shape(132 * 20, 32), shape(132 * 20, 32)));  // Block slots.
  EXPECT_FALSE(fit(shape(100, 32, 32, 120 * KiB), shape(40, 32, 32, 120 * KiB)));
  EXPECT_TRUE(fit(shape(92, 32, 32, 120 * KiB), shape(40, 32, 32, 120 * KiB)));  // On other SMs.
  EXPECT_FALSE(fit(filling, small));
}

TEST(InfillPolicy, BackfillsWhatFitsAndLaunchesTheRestJustBeforeItsRoomComesFree) {
  Board board("infill");
  board.add({demand(shape(132, 128, 32, 150 * KiB))});
  board.add({demand(shape(132, 128, 32, 150 * KiB))});
  board.join({demand(small)}, {.weight = 2});
  EXPECT_THAT(board.dispatch(), ElementsAre(launch(0, 1), launch(2, 1)));
  EXPECT_THAT(board.last.retry_at, testing::AllOf(testing::Gt(900us), testing::Lt(1ms)));
  board.now = board.last.retry_at;
  EXPECT_THAT(board.dispatch(), ElementsAre(launch(1, 1)));
}

TEST(InfillPolicy, AmongEqualsHoldsABlockedKernelOnlyToLetShortOnesPass) {
  for (const Duration time : {Duration(50us), Duration(1ms)}) {
    Board board("infill");
    board.add({demand(small, time)});
    board.add({demand(shape(132, 128, 32, 150 * KiB))});
    board.add({demand(shape(132, 128, 32, 150 * KiB))});
    EXPECT_EQ(board.dispatch().size(), time < 1ms ? 2 : 3);
  }
}

TEST(InfillPolicy, LeavesShortKernelsToTheHardware) {
  Board board("infill");
  board.add(std::vector(4, demand(filling, 50us)));
  board.add(std::vector(4, demand(filling, 50us)));
  EXPECT_THAT(board.dispatch(), ElementsAre(launch(0, 4), launch(1, 4)));
}

TEST(InfillPolicy, BesideATargetLaunchesEachShortSegmentJustBeforeItIsNeeded) {
  Board board("infill");
  board.add({}, 720us);
  board.add(std::vector(100, demand(filling, 20us)));
  EXPECT_THAT(board.dispatch(), ElementsAre(launch(1, 3)));
  EXPECT_THAT(board.now = board.last.retry_at,
              testing::AllOf(testing::Gt(40us), testing::Lt(60us)));
  EXPECT_THAT(board.dispatch(), ElementsAre(launch(1, 3)));
}

// When batch work first goes beside a request of 300 us, and whether on its narrow lane.
std::pair<Duration, bool> first_beside(const char* policy, const TenantConfig& config) {
  Board board(policy);
  board.add({demand(small, 300us)}, 1ms);
  board.join({demand(filling, 50us)}, config);
  for (board.dispatch(); board.rooms.size() < 2 && board.now < 300us; board.dispatch()) {
    board.now = board.last.retry_at;
  }
  return {board.now, board.narrow.back()};
}

TEST(InfillPolicy, LetsBatchWorkInAsALatencyRequestNearsItsEndAndSoonerOnANarrowLane) {
  const auto [whole, is_narrow] = first_beside("infill", {});
  EXPECT_THAT(whole, testing::AllOf(testing::Gt(150us), testing::Lt(250us)));
  EXPECT_FALSE(is_narrow);
  EXPECT_THAT(first_beside("infill", {.lane = {64, 68}, .keeps_to_lane = false}),
              testing::Pair(testing::Lt(100us), true));
  EXPECT_GE(first_beside("infill:slack=0", {}).first, 300us);
}

TEST(InfillPolicy, HoldsALatencyTenantOnlyForOneThatIsPressedMuchHarder) {
  const auto launches_beside = [](Duration urgent, Duration target) {
    Board board("infill");
    board.add({demand(small, urgent)}, 1ms);
    board.add({demand(small, target / 5)}, target);
    return board.dispatch().size();
  };
  EXPECT_EQ(launches_beside(300us, 2ms), 2);
  EXPECT_EQ(launches_beside(700us, 2ms), 1);
  EXPECT_EQ(launches_beside(300us, 100ms), 1);  // It has time to make up for the wait.
  EXPECT_EQ(launches_beside(50us, 100ms), 2);
}

TEST(InfillPolicy, HoldsOnlyTheBatchWorkThatWouldCrowdALatencyRequest) {
  Board board("infill");
  board.add({demand(filling)});
  board.add({demand(small)});
  board.add({demand(small), demand(shape(100, 256))}, 5ms);
  EXPECT_THAT(board.dispatch(), ElementsAre(launch(2, 2), launch(1, 1)));
  board.finish(2);
  board.finish(1);
  EXPECT_THAT(board.dispatch(), ElementsAre(launch(0, 1)));
}

Demand elastic(float needed) {
  Demand natural = demand(filling);
  natural.needed = needed;
  return natural;
}

TEST(InfillPolicy, GivesAnElasticKernelAllOfAnIdleDeviceAndOtherwiseWhatItNeeds) {
  Board alone("infill");
  alone.add({elastic(0.5F)});
  EXPECT_THAT(alone.dispatch(), ElementsAre(launch(0, 1)));
  EXPECT_THAT(alone.rooms, ElementsAre(1));

  Board shared("infill");
  shared.add({elastic(0.5F)});
  shared.add({elastic(0.25F)});
  EXPECT_THAT(shared.dispatch(), ElementsAre(launch(0, 1), launch(1, 1)));
  EXPECT_THAT(shared.rooms, ElementsAre(0.5F, 0.25F));
}

TEST(InfillPolicy, ShrinksAnElasticKernelOnlyIfThatEndsItSoonerThanWaiting) {
  for (const Duration resident : {Duration(10ms), Duration(300us)}) {
    Board board("infill");
    board.add({demand(shape(132 * 5, 256), resident)});  // Five eighths of the threads.
    board.add({elastic(1)});
    board.dispatch();
    EXPECT_EQ(board.rooms, resident > 3ms ? (std::vector{1.0F, 0.25F}) : std::vector{1.0F});
  }
}

TEST(InfillPolicy, CountsATenantOnANarrowLaneForItsLaneOnly) {
  Board board("infill");
  board.join({demand(filling)}, {.lane = {0, 64}});
  board.join({demand(filling)}, {.lane = {0, 64}});
  board.join({demand(filling)}, {.weight = 2});
  EXPECT_THAT(board.dispatch(), ElementsAre(launch(0, 1), launch(1, 1)));
}

TEST(InfillPolicy, StarvesNoBatchTenant) {
  Board board("infill");
  board.add({demand(filling, 10s)}, 20s);
  board.add({demand(filling)});
  EXPECT_THAT(board.dispatch(), ElementsAre(launch(0, 1)));
  while (board.now < 1s && board.dispatch().empty()) board.now = board.last.retry_at;
  EXPECT_LE(board.now, 100ms);
  EXPECT_EQ(board.views[1].in_flight, 1);
}

TEST(InfillPolicy, RunsUnknownWorkAloneButNotForEver) {
  Board board("infill");
  board.add({Demand{}, Demand{}});
  board.add({demand(small)});
  EXPECT_THAT(board.dispatch(), ElementsAre(launch(0, 1)));
  board.now = board.last.retry_at;
  EXPECT_THAT(board.dispatch(), ElementsAre(launch(1, 1)));
}

}  // namespace
}  // namespace infill::test
