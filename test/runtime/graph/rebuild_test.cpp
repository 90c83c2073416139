// Tests the pieces that are rebuilt for a narrow lane, and what graphs keep alive.

#include <map>

#include "runtime/graph/nodes.hpp"
#include "test/runtime/warm_up/warm_up_fixture.hpp"

namespace infill::test {
namespace {

class Rebuilds : public TimedTest {
 protected:
  void TearDown() override {
    cell.reset();
    tenant.reset();
    scheduler.reset();
    TimedTest::TearDown();
  }

  /// Returns a graph whose one kernel writes the result of `value` to the graph's output.
  Graph capture_writing(const std::function<int(const test_driver::Launch&)>& value) {
    return tenant->capture(in_a_row({kernel_that([value, out = cell->data<int>()](auto& launch) {
                             *out = value(launch);
                           })}),
                           {{}, {{cell->data(), sizeof(int)}}});
  }

  std::size_t sms_of_a_request(const Graph& graph) {
    tenant->submit(graph, {{}, std::array<void*, 1>{cell->data()}}).wait();
    return launches().back().sms.count();
  }

  static std::ptrdiff_t launches_on_the_lane() {
    return std::ranges::count_if(launches(), [](const auto& launch) { return !launch.sms.all(); });
  }

  void expect_fall_back(const Graph& graph, const std::string& cause) {
    EXPECT_EQ(sms_of_a_request(graph), 132);
    EXPECT_THAT(
        scheduler->warnings(),
        ElementsAre(testing::AllOf(HasSubstr("runs on the whole device"), HasSubstr(cause))));
  }

  std::unique_ptr<Scheduler> scheduler =
      std::make_unique<Scheduler>(SchedulerOptions{.green_lanes = GreenLanes::all});
  std::unique_ptr<Tenant> tenant = std::make_unique<Tenant>(scheduler->add_tenant({.sms = 8}));
  std::unique_ptr<DeviceBuffer> cell =
      std::make_unique<DeviceBuffer>(tenant->memory(), sizeof(int));
};

TEST_F(Rebuilds, KeepEveryAttributeAndProgrammaticEdges) {
  std::array<CUlaunchAttribute, 5> given{};
  given[0].id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
  given[0].value.programmaticStreamSerializationAllowed = 1;
  given[1].id = CU_LAUNCH_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT;
  given[1].value.sharedMemCarveout = 75;
  given[2].id = CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN;
  given[2].value.memSyncDomain = CU_LAUNCH_MEM_SYNC_DOMAIN_REMOTE;
  given[3].id = CU_LAUNCH_ATTRIBUTE_PRIORITY;
  given[3].value.priority = -2;
  given[4].id = CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW;
  given[4].value.accessPolicyWindow = {cell->data(), 4, 0.5F};
  const Graph graph = tenant->capture([&](Stream stream) {
    launch_kernel(plain_kernel("first"), stream);
    const CUlaunchConfig config{1, 1, 1, 32, 1, 1, 0, stream, given.data(), given.size()};
    INFILL_CU(cuLaunchKernelEx, &config, define_kernel({"second"}), nullptr, nullptr);
  });
  tenant->submit(graph).wait();

  EXPECT_THAT(launches().at(0).attributes, IsEmpty());
  const test_driver::Launch second = launches().at(1);
  EXPECT_EQ(second.sms.count(), 8);
  std::map<CUlaunchAttributeID, CUlaunchAttributeValue> kept;
  for (const CUlaunchAttribute& attribute : second.attributes) kept[attribute.id] = attribute.value;
  EXPECT_EQ(kept[given[0].id].programmaticStreamSerializationAllowed, 1);
  EXPECT_EQ(kept[given[1].id].sharedMemCarveout, 75);
  EXPECT_EQ(kept[given[2].id].memSyncDomain, CU_LAUNCH_MEM_SYNC_DOMAIN_REMOTE);
  EXPECT_EQ(kept[given[3].id].priority, -2);
  EXPECT_EQ(kept[given[4].id].accessPolicyWindow.hitRatio, 0.5F);
}

TEST_F(Rebuilds, KeepBranchesParallel) {
  const OwnedStream side = make_stream();
  const OwnedEvent event = make_event();
  const Graph graph = tenant->capture([&](Stream stream) {
    INFILL_CU(cuEventRecord, event.get(), stream);
    INFILL_CU(cuStreamWaitEvent, side.get(), event.get(), 0);
    launch_kernel(plain_kernel("left"), stream);
    launch_kernel(plain_kernel("right"), side.get());
    INFILL_CU(cuEventRecord, event.get(), side.get());
    INFILL_CU(cuStreamWaitEvent, stream, event.get(), 0);
  });
  std::set<std::string> last;  // The test driver runs parallel nodes in a random order.
  for (int i = 0; i < 40; ++i) {
    tenant->submit(graph).wait();
    last.insert(launched_names().back());
  }
  EXPECT_EQ(launches_on_the_lane(), 80);
  EXPECT_EQ(last.size(), 2);
}

TEST_F(Rebuilds, AreRunOnTheirLaneByAWarmUpAndNotByACapture) {
  const Graph graph = capture_writing([](auto&) { return 7; });
  EXPECT_THAT(launches(), IsEmpty());
  tenant->warm_up(graph);
  EXPECT_EQ(launches_on_the_lane(), 1);
  EXPECT_EQ(sms_of_a_request(graph), 8);
  EXPECT_THAT(scheduler->warnings(), IsEmpty());
}

TEST_F(Rebuilds, FallBackWhenTheyCannotBeMade) {
  const Graph graph = tenant->capture(
      [](Stream stream) {
        launch_kernel(plain_kernel("k"), stream);
        test_driver::fail_call("cuLaunchKernelEx", CUDA_ERROR_INVALID_CLUSTER_SIZE);
      },
      {{}, {{cell->data(), sizeof(int)}}});
  expect_fall_back(graph, "cuLaunchKernelEx failed");
}

TEST_F(Rebuilds, FallBackWhenTheyGiveOtherOutputs) {
  const Graph graph =
      capture_writing([](auto& launch) { return static_cast<int>(launch.sms.count()); });
  tenant->warm_up(graph);
  EXPECT_EQ(*cell->data<int>(), 132);
  expect_fall_back(graph, "it gave other outputs there");
}

TEST_F(Rebuilds, FallBackWhenTheyWriteNothing) {
  const Graph graph =
      capture_writing([&](auto& launch) { return launch.sms.all() ? 7 : *cell->data<int>(); });
  tenant->warm_up(graph);
  expect_fall_back(graph, "it gave other outputs there");
}

TEST_F(Rebuilds, FallBackWhenTheirLaunchFails) {
  const Graph graph = capture_writing([](auto&) { return 7; });
  tenant->warm_up(graph);
  // Each launch of this graph is one kernel. The kernels before the first on the lane therefore
  // tell how many graph launches must succeed before the one that should fail.
  const auto all = launches();
  const auto on_lane =
      std::ranges::find_if(all, [](const auto& launch) { return !launch.sms.all(); });
  test_driver::fail_call("cuGraphLaunch", CUDA_ERROR_INVALID_VALUE,
                         static_cast<int>(on_lane - all.begin()));
  tenant->warm_up(graph);
  expect_fall_back(graph, "cuGraphLaunch failed");
}

TEST_F(Rebuilds, OfAGraphThatChangesStateNeverRun) {
  int runs = 0;
  const Graph graph = capture_writing([&](auto&) { return ++runs; });
  tenant->warm_up(graph);
  expect_fall_back(graph, "differ from run to run");
  EXPECT_EQ(launches_on_the_lane(), 0);
}

TEST_F(Rebuilds, TheCaptureStreamOutlivesAGraphsOwnerAfterTheTenantHasLeft) {
  CUresult at_release = CUDA_ERROR_UNKNOWN;
  std::shared_ptr<void> owner(nullptr, [&, stream = tenant->capture_stream()](void*) {
    at_release = driver().cuStreamQuery(stream);
  });
  std::optional graph = tenant->capture(in_a_row({plain_kernel("k")}), {.owner = std::move(owner)});
  tenant->leave().wait();
  scheduler.reset();
  graph.reset();
  EXPECT_EQ(at_release, CUDA_SUCCESS);
}

TEST_F(Rebuilds, TheTestDriverRefusesEdgesThatCudaWould) {
  const OwnedGraph graph = capture_graph(
      probe->stream(), [&] { in_a_row({plain_kernel("a"), plain_kernel("b")})(probe->stream()); });
  const GraphNodes content = read_nodes(graph.get(), h100());
  const CUgraphNode* const first = &content.nodes[0].handle;
  const CUgraphNode* const second = &content.nodes[1].handle;
  const CUkernelNodeAttrValue value{};
  driver().cuGraphAddDependencies(graph.get(), first, second, nullptr, 1);
  driver().cuGraphRemoveDependencies(graph.get(), second, first, nullptr, 1);
  driver().cuGraphKernelNodeSetAttribute(
      *second, CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION, &value);
  EXPECT_THAT(test_driver::take_violations(),
              ElementsAre(HasSubstr("exists already"), HasSubstr("no such edge"),
                          HasSubstr("belongs to an edge")));
}

}  // namespace
}  // namespace infill::test
