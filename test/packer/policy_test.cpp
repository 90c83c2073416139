#include "test/packer/fake_dispatcher.hpp"

namespace infill::test {
namespace {

bool fit(const Footprint& a, const Footprint& b) {
  return fits_beside(demand(a), std::vector{demand(b)});
}

TEST(Demand, EachResourceCanKeepTwoKernelsApart) {
  EXPECT_TRUE(fit(shape(132, 1024), shape(132, 1024)));
  EXPECT_FALSE(fit(shape(132, 1024), shape(264, 640, 16)));     // The threads do not fit.
  EXPECT_FALSE(fit(shape(132, 1024), shape(132, 1024, 40)));    // The registers do not fit.
  EXPECT_FALSE(fit(shape(132 * 20, 32), shape(132 * 20, 32)));  // The block slots do not suffice.
  EXPECT_FALSE(fit(shape(100, 32, 32, 120 * KiB), shape(40, 32, 32, 120 * KiB)));
  // These two kernels fit on separate SMs.
  EXPECT_TRUE(fit(shape(92, 32, 32, 120 * KiB), shape(40, 32, 32, 120 * KiB)));
  EXPECT_FALSE(fit(filling, small));
}

TEST(InfillPolicy, BackfillsWhatFitsAndLaunchesTheRestJustBeforeItsRoomComesFree) {
  FakeDispatcher dispatcher("infill");
  dispatcher.add({demand(shape(132, 128, 32, 150 * KiB))});
  dispatcher.add({demand(shape(132, 128, 32, 150 * KiB))});
  dispatcher.join({demand(small)}, {.weight = 2});
  EXPECT_THAT(dispatcher.dispatch(), ElementsAre(launch(0, 1), launch(2, 1)));
  EXPECT_THAT(dispatcher.last.retry_at, testing::AllOf(testing::Gt(900us), testing::Lt(1ms)));
  dispatcher.now = dispatcher.last.retry_at;
  EXPECT_THAT(dispatcher.dispatch(), ElementsAre(launch(1, 1)));
}

TEST(InfillPolicy, AmongEqualsHoldsABlockedKernelOnlyToLetShortOnesPass) {
  for (const Duration time : {Duration(50us), Duration(1ms)}) {
    FakeDispatcher dispatcher("infill");
    dispatcher.add({demand(small, time)});
    dispatcher.add({demand(shape(132, 128, 32, 150 * KiB))});
    dispatcher.add({demand(shape(132, 128, 32, 150 * KiB))});
    EXPECT_EQ(dispatcher.dispatch().size(), time < 1ms ? 2 : 3);
  }
}

TEST(InfillPolicy, LeavesShortKernelsToTheHardware) {
  FakeDispatcher dispatcher("infill");
  dispatcher.add(std::vector(4, demand(filling, 50us)));
  dispatcher.add(std::vector(4, demand(filling, 50us)));
  EXPECT_THAT(dispatcher.dispatch(), ElementsAre(launch(0, 4), launch(1, 4)));
}

TEST(InfillPolicy, BesideATargetLaunchesEachShortSegmentJustBeforeItIsNeeded) {
  FakeDispatcher dispatcher("infill");
  dispatcher.add({}, 720us);
  dispatcher.add(std::vector(100, demand(filling, 20us)));
  EXPECT_THAT(dispatcher.dispatch(), ElementsAre(launch(1, 3)));
  EXPECT_THAT(dispatcher.now = dispatcher.last.retry_at,
              testing::AllOf(testing::Gt(40us), testing::Lt(60us)));
  EXPECT_THAT(dispatcher.dispatch(), ElementsAre(launch(1, 3)));
}

// Returns when batch work is first launched beside a latency request of 300 us, and whether it is
// launched on its narrow lane.
std::pair<Duration, bool> first_beside(const char* policy, const TenantConfig& config) {
  FakeDispatcher dispatcher(policy);
  dispatcher.add({demand(small, 300us)}, 1ms);
  dispatcher.join({demand(filling, 50us)}, config);
  for (dispatcher.dispatch(); dispatcher.rooms.size() < 2 && dispatcher.now < 300us;
       dispatcher.dispatch()) {
    dispatcher.now = dispatcher.last.retry_at;
  }
  return {dispatcher.now, dispatcher.narrow.back()};
}

TEST(InfillPolicy, LetsBatchWorkInAsALatencyRequestNearsItsEndAndSoonerOnANarrowLane) {
  const auto [whole, is_narrow] = first_beside("infill", {});
  EXPECT_THAT(whole, testing::AllOf(testing::Gt(150us), testing::Lt(250us)));
  EXPECT_FALSE(is_narrow);
  EXPECT_THAT(first_beside("infill", {.lane = {64, 68}, .keeps_to_lane = false}),
              testing::Pair(testing::Lt(100us), true));
  EXPECT_GE(first_beside("infill:slack=0", {}).first, 300us);
}

TEST(InfillPolicy, HoldsALatencyTenantOnlyForAMuchMoreUrgentOne) {
  const auto launches_beside = [](Duration urgent, Duration target) {
    FakeDispatcher dispatcher("infill");
    dispatcher.add({demand(small, urgent)}, 1ms);
    dispatcher.add({demand(small, target / 5)}, target);
    return dispatcher.dispatch().size();
  };
  EXPECT_EQ(launches_beside(300us, 2ms), 2);
  EXPECT_EQ(launches_beside(700us, 2ms), 1);
  // The tenant with the loose target has time to make up for the wait.
  EXPECT_EQ(launches_beside(300us, 100ms), 1);
  EXPECT_EQ(launches_beside(50us, 100ms), 2);
}

TEST(InfillPolicy, HoldsOnlyTheBatchWorkThatWouldCrowdALatencyRequest) {
  FakeDispatcher dispatcher("infill");
  dispatcher.add({demand(filling)});
  dispatcher.add({demand(small)});
  dispatcher.add({demand(small), demand(shape(100, 256))}, 5ms);
  EXPECT_THAT(dispatcher.dispatch(), ElementsAre(launch(2, 2), launch(1, 1)));
  dispatcher.finish(2);
  dispatcher.finish(1);
  EXPECT_THAT(dispatcher.dispatch(), ElementsAre(launch(0, 1)));
}

Demand elastic(float needed) {
  Demand natural = demand(filling);
  natural.needed = needed;
  return natural;
}

TEST(InfillPolicy, GivesAnElasticKernelAllOfAnIdleDeviceAndOtherwiseWhatItNeeds) {
  FakeDispatcher alone("infill");
  alone.add({elastic(0.5F)});
  EXPECT_THAT(alone.dispatch(), ElementsAre(launch(0, 1)));
  EXPECT_THAT(alone.rooms, ElementsAre(1));

  FakeDispatcher shared("infill");
  shared.add({elastic(0.5F)});
  shared.add({elastic(0.25F)});
  EXPECT_THAT(shared.dispatch(), ElementsAre(launch(0, 1), launch(1, 1)));
  EXPECT_THAT(shared.rooms, ElementsAre(0.5F, 0.25F));
}

TEST(InfillPolicy, ShrinksAnElasticKernelOnlyIfThatEndsItSoonerThanWaiting) {
  for (const Duration resident : {Duration(10ms), Duration(300us)}) {
    FakeDispatcher dispatcher("infill");
    // The resident kernel holds five eighths of the threads.
    dispatcher.add({demand(shape(132 * 5, 256), resident)});
    dispatcher.add({elastic(1)});
    dispatcher.dispatch();
    EXPECT_EQ(dispatcher.rooms, resident > 3ms ? (std::vector{1.0F, 0.25F}) : std::vector{1.0F});
  }
}

TEST(InfillPolicy, CountsATenantOnANarrowLaneForItsLaneOnly) {
  FakeDispatcher dispatcher("infill");
  dispatcher.join({demand(filling)}, {.lane = {0, 64}});
  dispatcher.join({demand(filling)}, {.lane = {0, 64}});
  dispatcher.join({demand(filling)}, {.weight = 2});
  EXPECT_THAT(dispatcher.dispatch(), ElementsAre(launch(0, 1), launch(1, 1)));
}

TEST(InfillPolicy, StarvesNoBatchTenant) {
  FakeDispatcher dispatcher("infill");
  dispatcher.add({demand(filling, 10s)}, 20s);
  dispatcher.add({demand(filling)});
  EXPECT_THAT(dispatcher.dispatch(), ElementsAre(launch(0, 1)));
  while (dispatcher.now < 1s && dispatcher.dispatch().empty())
    dispatcher.now = dispatcher.last.retry_at;
  EXPECT_LE(dispatcher.now, 100ms);
  EXPECT_EQ(dispatcher.views[1].in_flight, 1);
}

TEST(InfillPolicy, RunsUnknownWorkAloneButNotForEver) {
  FakeDispatcher dispatcher("infill");
  dispatcher.add({Demand{}, Demand{}});
  dispatcher.add({demand(small)});
  EXPECT_THAT(dispatcher.dispatch(), ElementsAre(launch(0, 1)));
  dispatcher.now = dispatcher.last.retry_at;
  EXPECT_THAT(dispatcher.dispatch(), ElementsAre(launch(1, 1)));
}

}  // namespace
}  // namespace infill::test
