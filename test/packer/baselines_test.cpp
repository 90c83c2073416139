#include "test/packer/fake_dispatcher.hpp"
#include "test/support/files.hpp"

namespace infill::test {
namespace {

using testing::HasSubstr;

TEST(Baselines, LaunchWholeRequestsInOrderOfArrival) {
  for (const char* name : {"serial", "streams", "priority"}) {
    FakeDispatcher dispatcher(name);
    dispatcher.add({demand(filling), demand(filling)});
    dispatcher.add({demand(filling)}, 1ms);
    dispatcher.views[0].sequence = 5;
    EXPECT_THAT(dispatcher.dispatch(), ElementsAre(launch(1, 1), launch(0, 2))) << name;
    EXPECT_EQ(dispatcher.lane(0).shared, name == std::string("serial"));
    EXPECT_EQ(dispatcher.lane(1).priority, name == std::string("priority") ? 5 : 0);
  }
}

TEST(Baselines, SerialWaitsForAClosureToReturn) {
  FakeDispatcher dispatcher("serial");
  dispatcher.views[dispatcher.add({})].issuing = true;
  dispatcher.add({demand(small)});
  EXPECT_THAT(dispatcher.dispatch(), IsEmpty());
}

TEST(Baselines, TighterTargetsGetHigherPrioritiesAndNoneFallsToBatch) {
  FakeDispatcher dispatcher("priority");
  for (const Duration target : {5ms, 1ms, 1ms, 9ms}) dispatcher.add({}, target);
  EXPECT_THAT(
      (std::array{dispatcher.lane(0), dispatcher.lane(1), dispatcher.lane(2), dispatcher.lane(3)}),
      ElementsAre(Lane{4}, Lane{5}, Lane{5}, Lane{3}));
  EXPECT_EQ(dispatcher.lane(3, 2), Lane{1});
}

TEST(Policies, AnUnknownNameGetsASuggestion) {
  EXPECT_THAT(error_of([] { return make_policy("stream"); }), testing::HasSubstr("\"streams\"?"));
}

TEST(Policies, BadSettingsAreRefusedByName) {
  const auto error = [](const char* text) { return error_of([&] { return make_policy(text); }); };
  EXPECT_THAT(error("xsched:dept=4"), HasSubstr("\"depth\"?"));
  EXPECT_THAT(error("xsched:depth=0"), HasSubstr("whole number from 1 to 256"));
  EXPECT_THAT(error("xsched:depth=2.5"), HasSubstr("whole number"));
  EXPECT_THAT(error("orion:budget=nan"), HasSubstr("budget is"));
  EXPECT_THAT(error("priority:classes=1//0"), HasSubstr("classes is"));
  EXPECT_THAT(error("reef:depth=1:depth=2"), HasSubstr("repeats"));
  EXPECT_THAT(error("reef:"), HasSubstr("no setting"));
  EXPECT_THAT(error("streams:depth=1"), HasSubstr("has no settings"));
}

TEST(Baselines, ClassesCanBeMerged) {
  FakeDispatcher dispatcher("priority:classes=1/1/0");
  for (const Duration target : {5ms, 1ms, 9ms}) dispatcher.add({}, target);
  EXPECT_THAT((std::array{dispatcher.lane(0), dispatcher.lane(1), dispatcher.lane(2)}),
              ElementsAre(Lane{5}, Lane{5}, Lane{0}));
  const std::vector<TenantConfig> configs = {{5ms}, {1ms}, {}};
  EXPECT_THAT(make_policy("priority")->knobs(configs, h100_hardware).at(0).values,
              ElementsAre("1/0/0", "1/1/0", "2/1/0"));
}

std::vector<std::pair<int, int>> lanes_of(const char* policy,
                                          const std::vector<TenantConfig>& tenants) {
  std::vector<Applicant> applicants;
  applicants.reserve(tenants.size());
  for (const TenantConfig& config : tenants) applicants.push_back({config});
  std::vector<std::pair<int, int>> lanes;
  lanes.reserve(tenants.size());
  for (const auto& [first, count] : make_policy(policy)->plan_lanes(applicants, h100_hardware))
    lanes.emplace_back(first, count);
  return lanes;
}

TEST(Baselines, CanGiveBatchWorkALaneWhichTuningTries) {
  for (const std::string name : {"priority", "orion", "reef", "xsched", "laxity"}) {
    EXPECT_THAT(lanes_of((name + ":lane=4").c_str(), {{1ms}, {}}),
                ElementsAre(std::pair(0, 0), std::pair(0, 32)));
    EXPECT_THAT(lanes_of(name.c_str(), {{1ms}, {}}), testing::Each(std::pair(0, 0)));
    EXPECT_THAT(
        make_policy(name)->knobs(std::vector<TenantConfig>{{1ms}, {}}, h100_hardware),
        testing::Contains(testing::FieldsAre("lane", ElementsAre("0", "2", "4", "8", "12"))));
  }
}

TEST(Baselines, SendBatchWorkToItsLaneInPlaceOfHoldingIt) {
  for (const char* name : {"orion", "reef", "xsched"}) {
    FakeDispatcher dispatcher(name);
    dispatcher.add({demand(small)}, 2ms);
    dispatcher.join({demand(filling)}, {.lane = {0, 32}, .keeps_to_lane = false});
    EXPECT_THAT(dispatcher.dispatch(), ElementsAre(launch(0, 1), launch(1, 1))) << name;
    EXPECT_THAT(dispatcher.narrow, ElementsAre(false, true)) << name;
  }
}

TEST(Laxity, HoldsBatchWorkOnlyOnceARequestHasUsedItsLaxity) {
  FakeDispatcher dispatcher("laxity:laxity=0.25:depth=1");
  dispatcher.add({demand(small)}, 2ms);
  dispatcher.add(std::vector(3, demand(filling, 100us)));
  EXPECT_THAT(dispatcher.dispatch(), ElementsAre(launch(0, 1), launch(1, 1)));
  EXPECT_EQ(dispatcher.last.retry_at, 500us);
  dispatcher.now = 500us;
  dispatcher.finish(1);
  EXPECT_THAT(dispatcher.dispatch(), IsEmpty());
  dispatcher.finish(0);
  EXPECT_THAT(dispatcher.dispatch(), ElementsAre(launch(1, 1)));
}

TEST(Partition, SplitsTheDeviceInWholeGroups) {
  using Lanes = std::vector<std::pair<int, int>>;
  EXPECT_EQ(lanes_of("partition", {{}, {}, {}}), (Lanes{{0, 48}, {48, 40}, {88, 44}}));
  EXPECT_EQ(lanes_of("partition:split=13/3", {{}, {}}), (Lanes{{0, 104}, {104, 28}}));
  EXPECT_EQ(lanes_of("partition:split=99/1", {{}, {}}), (Lanes{{0, 120}, {120, 12}}));
  EXPECT_EQ(lanes_of("partition:by_target=1", {{1ms}, {}, {1ms}}),
            (Lanes{{0, 64}, {64, 68}, {0, 64}}));
  EXPECT_EQ(lanes_of("partition", {{}}), (Lanes{{0, 0}}));
  EXPECT_EQ(lanes_of("partition", std::vector<TenantConfig>(17))[16], std::pair(0, 8));
}

TEST(Partition, LaunchesApartWhatCouldHangOnTheLane) {
  FakeDispatcher dispatcher("partition");
  dispatcher.join({demand(small), demand(filling), demand(shape(132, 1024)), demand(small)},
                  {.lane = {0, 16}});
  EXPECT_THAT(dispatcher.dispatch(), ElementsAre(launch(0, 2), launch(0, 1), launch(0, 1)));
}

TEST(XSched, KeepsSixteenCommandsInFlightAndHoldsLowerQueues) {
  FakeDispatcher dispatcher("xsched");
  dispatcher.add(std::vector(40, demand(filling)));
  dispatcher.add({}, 1ms);
  EXPECT_THAT(dispatcher.dispatch(), ElementsAre(launch(0, 8), launch(0, 8)));
  dispatcher.add(std::vector(20, demand(small)), 1ms);
  dispatcher.finish(0);
  EXPECT_THAT(dispatcher.dispatch(), ElementsAre(launch(2, 20)));
  dispatcher.finish(2);
  EXPECT_THAT(dispatcher.dispatch(), ElementsAre(launch(0, 8)));
}

TEST(Reef, KeepsTwoKernelsInFlight) {
  FakeDispatcher dispatcher("reef");
  dispatcher.add(std::vector(5, demand(filling)));
  dispatcher.add({}, 1ms);
  EXPECT_THAT(dispatcher.dispatch(), ElementsAre(launch(0, 1), launch(0, 1)));
}

TEST(Reef, PadsALatencyKernelOnlyWithOneThatIsNoLongerAndFitsTheOtherSms) {
  FakeDispatcher dispatcher("reef");
  dispatcher.add({demand(shape(100, 128), 50us), demand(shape(20, 128), 80us)}, 1ms);
  dispatcher.add({demand(shape(30, 128), 40us)});
  // This kernel is too wide to run beside the first latency kernel.
  dispatcher.add({demand(shape(40, 128), 40us)});
  dispatcher.add({demand(small, 90us)});  // This kernel is longer than both latency kernels.
  EXPECT_THAT(dispatcher.dispatch(), ElementsAre(launch(0, 2), launch(1, 1)));
  EXPECT_EQ(dispatcher.now = dispatcher.last.retry_at, 50us);
  EXPECT_THAT(dispatcher.dispatch(), ElementsAre(launch(2, 1)));
  dispatcher.finish(0);
  EXPECT_THAT(dispatcher.dispatch(), ElementsAre(launch(3, 1)));
}

Demand loaded(const Footprint& footprint, float sm_load, float dram_load) {
  Demand kernel = demand(footprint, 1us);
  kernel.sm_load = sm_load;
  kernel.dram_load = dram_load;
  return kernel;
}

TEST(Orion, RunsBesideLatencyWorkOnlyResidentKernelsThatAreBoundByTheOtherResource) {
  FakeDispatcher dispatcher("orion:budget=100");
  dispatcher.add({loaded(small, 0.9F, 0.1F)}, 1ms);
  dispatcher.add({loaded(small, 0.9F, 0.1F)});
  dispatcher.add({loaded(small, 0.1F, 0.9F)});
  dispatcher.add({loaded(filling, 0.1F, 0.9F)});
  dispatcher.add({loaded(small, 0.2F, 0.2F)});  // This kernel is bound by neither resource.
  EXPECT_THAT(dispatcher.dispatch(), ElementsAre(launch(0, 1), launch(2, 1), launch(4, 1)));
}

TEST(Orion, StopsAtItsBudgetAndResumesOnceDrained) {
  FakeDispatcher dispatcher("orion");
  dispatcher.add({demand(small, 1ms)}, 2ms);
  dispatcher.add(std::vector(9, demand(filling, 10us)));
  EXPECT_THAT(dispatcher.dispatch(), ElementsAre(launch(0, 1)));
  dispatcher.finish(0);
  EXPECT_EQ(dispatcher.dispatch().size(), 3);
  dispatcher.finish(1);
  dispatcher.finish(1);
  EXPECT_THAT(dispatcher.dispatch(), IsEmpty());
  dispatcher.finish(1);
  EXPECT_EQ(dispatcher.dispatch().size(), 3);
}

}  // namespace
}  // namespace infill::test
