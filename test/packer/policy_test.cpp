#include "test/packer/fake_dispatcher.hpp"

namespace infill::test {
namespace {

bool fit(const Footprint& a, const Footprint& b) { return fit_together(demand(a), demand(b)); }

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

TEST(Demand, KeepsAScalingCurveAtTheSizesOfLanes) {
  KernelProfile kernel = profile_of(filling, 100us).kernels[0];
  kernel.scaling.points = {{8, 900us}, {96, 200us}, {104, 110us}, {132, 100us}};
  const Slowdown slowdown = kernel_demand(kernel, 100us, h100()).slowdown;
  for (const int sms : {4, 8, 40, 96, 100, 104, 128, 132})
    EXPECT_NEAR(slowdown.on(sms, 132), kernel.scaling.at(sms) / 100us, 1e-4) << sms;
}

TEST(InfillPolicy, HoldsALongKernelThatDoesNotFitUntilJustBeforeItsRoomComesFree) {
  for (const Bytes shared : {100 * KiB, 150 * KiB}) {
    FakeDispatcher dispatcher("infill");
    dispatcher.add({demand(shape(132, 128, 32, shared))});
    dispatcher.add({demand(shape(132, 128, 32, shared))});
    dispatcher.add({demand(small, 50us)});
    ASSERT_EQ(dispatcher.dispatch().size(), shared < 150 * KiB ? 3 : 2);
    if (shared < 150 * KiB) continue;
    dispatcher.finish(2);
    EXPECT_THAT(dispatcher.now = dispatcher.last.retry_at,
                testing::AllOf(testing::Gt(900us), testing::Lt(1ms)));
    EXPECT_THAT(dispatcher.dispatch(), ElementsAre(launch(1, 1)));
  }
}

TEST(InfillPolicy, LaunchesARequestWholeWhenThereIsNoOneToMakeWayFor) {
  FakeDispatcher alone("infill");
  alone.add(std::vector(100, demand(filling)));
  EXPECT_THAT(alone.dispatch(), ElementsAre(launch(0, 100)));

  FakeDispatcher short_requests("infill");
  short_requests.add(std::vector(4, demand(filling, 50us)));
  short_requests.add(std::vector(4, demand(filling, 50us)));
  EXPECT_THAT(short_requests.dispatch(), ElementsAre(launch(0, 4), launch(1, 4)));
}

TEST(InfillPolicy, BesideATargetLaunchesEachShortSegmentJustBeforeItIsNeeded) {
  FakeDispatcher dispatcher("infill");
  dispatcher.add({}, 600us);
  dispatcher.add(std::vector(100, demand(filling, 20us)));
  EXPECT_THAT(dispatcher.dispatch(), ElementsAre(launch(1, 3)));
  EXPECT_THAT(dispatcher.now = dispatcher.last.retry_at,
              testing::AllOf(testing::Gt(50us), testing::Lt(60us)));
  EXPECT_THAT(dispatcher.dispatch(), ElementsAre(launch(1, 3)));
}

// Returns when batch work is first launched beside a latency request of 300 us, and whether it is
// launched on its narrow lane.
std::pair<Duration, bool> first_beside(const char* policy, const TenantConfig& config,
                                       Duration target = 700us) {
  FakeDispatcher dispatcher(policy);
  dispatcher.add({demand(small, 300us)}, target);
  dispatcher.join({demand(filling, 50us)}, config);
  for (dispatcher.dispatch(); dispatcher.rooms.size() < 2 && dispatcher.now < 300us;
       dispatcher.dispatch()) {
    dispatcher.now = dispatcher.last.retry_at;
  }
  return {dispatcher.now, dispatcher.narrow.back()};
}

TEST(InfillPolicy, LetsBatchWorkInAsALatencyRequestNearsItsEndAndSoonerOnANarrowLane) {
  const auto [whole, is_narrow] = first_beside("infill", {});
  EXPECT_THAT(whole, testing::AllOf(testing::Gt(240us), testing::Lt(290us)));
  EXPECT_FALSE(is_narrow);
  EXPECT_THAT(first_beside("infill", {.lane = {64, 68}, .keeps_to_lane = false}),
              testing::Pair(testing::Lt(whole - 15us), true));
  EXPECT_GE(first_beside("infill:slack=0", {}).first, 300us);
}

TEST(InfillPolicy, SharesFromTheFirstRequestUnderALooseTarget) {
  EXPECT_EQ(first_beside("infill", {}, 10ms).first, 0us);
}

TEST(InfillPolicy, HoldsALatencyTenantOnlyForAMuchMoreUrgentOne) {
  const auto launches_beside = [](Duration urgent, Duration own) {
    FakeDispatcher dispatcher("infill");
    dispatcher.add({demand(small, urgent)}, 1ms);
    dispatcher.add({demand(filling, own)}, 2ms);
    return dispatcher.dispatch().size();
  };
  EXPECT_EQ(launches_beside(700us, 200us), 1);
  EXPECT_EQ(launches_beside(700us, 1000us), 2);  // Both are pressed.
  EXPECT_EQ(launches_beside(50us, 200us), 2);    // The first can bear the second.
}

TEST(InfillPolicy, AFarLooserTargetWaitsUntilItsTimeRunsOut) {
  const auto launches_beside = [](Duration own, Duration target) {
    FakeDispatcher dispatcher("infill");
    dispatcher.add({demand(small, 500us)}, 1ms);
    dispatcher.add({demand(filling, own)}, target);
    return dispatcher.dispatch().size();
  };
  EXPECT_EQ(launches_beside(2ms, 5ms), 2);
  EXPECT_EQ(launches_beside(40ms, 100ms), 1);
  EXPECT_EQ(launches_beside(80ms, 100ms), 2);
}

TEST(InfillPolicy, SplitsTheSmsOnlyIfTheLanesCoverMostOfThem) {
  for (const int sms : {64, 12}) {
    FakeDispatcher dispatcher("infill");
    for (const int first : {0, 64})
      dispatcher.join({demand(filling, 100us)}, {.lane = {first, sms}, .keeps_to_lane = false});
    dispatcher.dispatch();
    EXPECT_THAT(dispatcher.narrow, ElementsAre(sms == 64, sms == 64));
  }
}

TEST(InfillPolicy, HoldsOnlyTheBatchWorkThatWouldCrowdALatencyRequest) {
  for (const bool uses_footprints : {true, false}) {
    FakeDispatcher dispatcher(uses_footprints ? "infill" : "infill:footprints=0");
    dispatcher.add({demand(filling, 100us)});
    dispatcher.add({demand(small, 100us)});
    dispatcher.add({demand(small), demand(shape(100, 256))}, 5ms);
    EXPECT_EQ(dispatcher.dispatch().size(), uses_footprints ? 2 : 1);
    EXPECT_EQ(dispatcher.views[0].in_flight, 0);
  }
}

TEST(InfillPolicy, SendsALongKernelToItsLaneOnlyWhileATargetHasRequests) {
  for (const bool has_requests : {false, true}) {
    FakeDispatcher dispatcher("infill");
    dispatcher.add(std::vector(has_requests ? 1 : 0, demand(small, 500us)), 1ms);
    dispatcher.join({demand(filling, 4ms)}, {.lane = {112, 20}, .keeps_to_lane = false});
    dispatcher.dispatch();
    EXPECT_EQ(dispatcher.views[1].in_flight, 1);
    EXPECT_EQ(dispatcher.narrow.back(), has_requests);
  }
}

TEST(InfillPolicy, StarvesNoBatchTenant) {
  FakeDispatcher dispatcher("infill");
  dispatcher.add({demand(filling, 10s)}, 11s);
  dispatcher.add({demand(filling)});
  EXPECT_THAT(dispatcher.dispatch(), ElementsAre(launch(0, 1)));
  while (dispatcher.now < 1s && dispatcher.dispatch().empty())
    dispatcher.now = dispatcher.last.retry_at;
  EXPECT_LE(dispatcher.now, 201ms);
  EXPECT_EQ(dispatcher.views[1].in_flight, 1);
}

TEST(InfillPolicy, TimesUnknownWorkOneStepAtATime) {
  FakeDispatcher dispatcher("infill");
  dispatcher.add({Demand{}, Demand{}});
  EXPECT_THAT(dispatcher.dispatch(), ElementsAre(launch(0, 1)));
  dispatcher.finish(0);
  EXPECT_THAT(dispatcher.dispatch(), ElementsAre(launch(0, 1)));
}

// Runs tenant 1, whose segments each take 100 us, for 100 ms. Returns how many it launched.
int launches_in_100_ms(FakeDispatcher& dispatcher) {
  int launches = 0;
  for (const Duration end = dispatcher.now + 100ms; dispatcher.now < end; dispatcher.now += 100us) {
    if (dispatcher.views[1].in_flight > 0) dispatcher.finish(1);
    for (const auto& [id, steps] : dispatcher.dispatch())
      launches += id == 1 ? static_cast<int>(steps) : 0;
  }
  return launches;
}

TEST(InfillPolicy, AHungTenantDoesNotCountAgainstWhatATargetCanBear) {
  FakeDispatcher dispatcher("infill");
  dispatcher.add({demand(filling, 50us)});
  dispatcher.add(std::vector(100'000, demand(filling, 100us)));
  dispatcher.add({}, 1ms);
  launches_in_100_ms(dispatcher);
  EXPECT_GE(launches_in_100_ms(dispatcher), 1000);
}

TEST(InfillPolicy, AHungTenantHoldsNoOneForLong) {
  for (const auto target : {std::optional<Duration>(), std::optional<Duration>(1ms)}) {
    FakeDispatcher dispatcher("infill");
    dispatcher.add({demand(filling, 500us)}, target);
    dispatcher.add(std::vector(100'000, demand(filling, 100us)));
    launches_in_100_ms(dispatcher);
    EXPECT_EQ(dispatcher.standing(0).is_past_saving, target.has_value());
    EXPECT_GE(launches_in_100_ms(dispatcher), 1000);
    dispatcher.finish(0);
    dispatcher.dispatch();
    EXPECT_FALSE(dispatcher.standing(0).is_past_saving);
  }
}

}  // namespace
}  // namespace infill::test
