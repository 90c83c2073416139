// Tests captured requests on the test driver.

#include <bit>
#include <map>
#include <numeric>
#include <random>

#include <infill/infill.h>

#include "kernels/probes/probe_context.hpp"
#include "test/support/runtime_fixture.hpp"

namespace infill::test {
namespace {

class Graphs : public DriverTest {
 protected:
  void TearDown() override {
    probe.reset();
    DriverTest::TearDown();
  }

  /// Returns options whose profile gives each `push` kernel an hour, so that graphs of such kernels
  /// are cut wherever they can be.
  static TenantOptions slow(int sms = 0) {
    return {.profile = profile_of(shape(1, 1), 1h, 1, {}, "push"), .sms = sms};
  }

  /// Captures a graph in which node `i` logs `i` and depends on the nodes in `after[i]`. Each node
  /// is captured on a stream of its own.
  Graph capture(Tenant& tenant, const std::vector<std::vector<std::size_t>>& after) {
    std::vector<OwnedStream> streams(after.size());
    std::vector<OwnedEvent> events(after.size() + 1);
    std::ranges::generate(streams, [] { return make_stream(); });
    std::ranges::generate(events, [] { return make_event(); });
    return tenant.capture([&](Stream origin) {
      INFILL_CU(cuEventRecord, events.back().get(), origin);
      for (std::size_t i = 0; i < after.size(); ++i) {
        INFILL_CU(cuStreamWaitEvent, streams[i].get(), events.back().get(), 0);
        for (const std::size_t before : after[i])
          INFILL_CU(cuStreamWaitEvent, streams[i].get(), events[before].get(), 0);
        launch_kernel(KernelLaunch(push, {}, &log, static_cast<int>(i)), streams[i].get());
        INFILL_CU(cuEventRecord, events[i].get(), streams[i].get());
        INFILL_CU(cuStreamWaitEvent, origin, events[i].get(), 0);
      }
    });
  }

  /// Returns the number of kernels in each graph launch, ignoring the kernels before index `first`.
  static std::vector<std::size_t> launched_pieces(std::size_t first = 0) {
    std::map<std::uint32_t, std::size_t> counts;
    const auto all = launches();
    for (const auto& launch : std::span(all).subspan(first)) ++counts[launch.correlation];
    std::vector<std::size_t> sizes;
    sizes.reserve(counts.size());
    for (const auto& entry : counts) sizes.push_back(entry.second);
    return sizes;
  }

  /// Captures a graph that computes `polynomial` in place. Kernel `i` of the six turns x into x * 3
  /// + i, and the fourth kernel is cooperative.
  static Graph capture_polynomial(Tenant& tenant) {
    Function step = define_kernel(
        {.name = "push", .parameters = {8, 4}, .body = [](auto&, void* const* arguments) {
           int& value = **static_cast<int* const*>(arguments[0]);
           value = (value * 3) + *static_cast<int*>(arguments[1]);
         }});
    const auto cell = std::make_shared<DeviceBuffer>(tenant.memory(), sizeof(int));
    const Region region{cell->data(), cell->size()};
    return tenant.capture(
        [=](Stream stream) {
          for (int i = 0; i < 6; ++i)
            launch_kernel(KernelLaunch(step, {.cooperative = i == 3}, cell->data(), i), stream);
        },
        {{region}, {region}});
  }

  static int polynomial(int x) { return (x * 729) + 179; }

  static Ticket submit(Tenant& tenant, const Graph& graph, const int* in, int* out,
                       Event ready = nullptr) {
    return tenant.submit(graph, {std::array<const void*, 1>{in}, std::array<void*, 1>{out}, ready});
  }

  std::unique_ptr<probes::ProbeContext> probe = std::make_unique<probes::ProbeContext>();
  Function push = push_kernel();
  std::vector<int> log;
};

TEST_F(Graphs, ChainsForksAndJoinsAreCutAndKeepTheirUncutForm) {
  Scheduler scheduler;
  Tenant tenant = scheduler.add_tenant(slow());
  const Graph graph = capture(tenant, {{}, {0}, {1}, {1}, {2, 3}, {4}, {5}});
  EXPECT_THAT(log, IsEmpty());
  EXPECT_THAT(graph.info().pieces, ElementsAre(1, 4, 1, 1));
  EXPECT_EQ(graph.info().expected_time, 7h);

  tenant.submit(graph).wait();
  EXPECT_THAT(launched_pieces(), ElementsAre(7));
  std::ignore = scheduler.add_tenant({.p99 = 1ms});
  log.clear();
  tenant.submit(graph).wait();
  EXPECT_THAT(launched_pieces(7), ElementsAre(1, 4, 1, 1));
  EXPECT_THAT(log,
              testing::AnyOf(ElementsAre(0, 1, 2, 3, 4, 5, 6), ElementsAre(0, 1, 3, 2, 4, 5, 6)));
}

TEST_F(Graphs, ALatencyRequestGetsInBetweenPieces) {
  Scheduler scheduler;
  Tenant batch = scheduler.add_tenant(slow());
  Tenant web = scheduler.add_tenant({.p99 = 1ms});
  const Graph graph = capture(batch, {{}, {0}, {1}, {2}});
  const Hold hold("push");
  batch.submit(graph);
  web.submit(plain_kernel("urgent")).wait();
  EXPECT_THAT(launched_names(), ElementsAre("push", "urgent"));
}

// Returns the sizes of the pieces, computed from the definition. There is a cut after a node if all
// earlier nodes are its ancestors, and all later nodes descend from the next node.
std::vector<std::size_t> expected_pieces(const std::vector<std::vector<std::size_t>>& after) {
  std::vector<std::uint32_t> lineage(after.size());
  for (std::size_t i = 0; i < after.size(); ++i) {
    lineage[i] = 1U << i;
    for (const std::size_t before : after[i]) lineage[i] |= lineage[before];
  }
  std::vector<std::size_t> sizes = {1};
  for (std::size_t i = 1; i < after.size(); ++i) {
    const std::uint32_t through = (2U << i) - 1;
    const bool cuts = lineage[i - 1] == through / 2 &&
                      std::ranges::all_of(std::span(lineage).subspan(i),
                                          [&](auto nodes) { return (nodes & through) == through; });
    if (cuts) sizes.push_back(0);
    ++sizes.back();
  }
  return sizes;
}

TEST_F(Graphs, EveryNodeOfARandomGraphRunsOnceAndInOrder) {
  std::mt19937 random(5);
  Scheduler scheduler({.green_lanes = GreenLanes::all});
  std::ignore = scheduler.add_tenant({.p99 = 1ms});
  std::size_t cuts = 0;
  for (int trial = 0; trial < 60; ++trial) {
    std::vector<std::vector<std::size_t>> after(1 + (random() % 16));
    for (std::size_t i = 1; i < after.size(); ++i) {
      if (random() % 5 != 0) after[i].push_back(i - 1);
      if (random() % 2 == 0) after[i].push_back(random() % i);
    }
    Tenant tenant = scheduler.add_tenant(slow(trial % 2 == 0 ? 0 : 8));
    const Graph graph = capture(tenant, after);
    ASSERT_EQ(graph.info().pieces, expected_pieces(after)) << trial;
    cuts += graph.info().pieces.size() - 1;
    log.clear();
    const std::size_t first = launches().size();
    tenant.submit(graph).wait();
    ASSERT_EQ(launched_pieces(first), graph.info().pieces) << trial;
    ASSERT_EQ(launches().back().sms.count(), trial % 2 == 0 ? 132 : 8) << trial;
    ASSERT_EQ(log.size(), after.size()) << trial;
    for (std::size_t i = 0; i < after.size(); ++i) {
      ASSERT_EQ(std::ranges::count(log, i), 1) << trial;
      for (const std::size_t before : after[i])
        ASSERT_LT(std::ranges::find(log, before), std::ranges::find(log, i)) << trial;
    }
    tenant.leave().wait();
  }
  EXPECT_GT(cuts, 60);
}

TEST_F(Graphs, WithAllocationOrConditionalNodesRunWholeAndSaySo) {
  for (const auto type : {CU_GRAPH_NODE_TYPE_MEM_ALLOC, CU_GRAPH_NODE_TYPE_CONDITIONAL}) {
    Scheduler scheduler({.green_lanes = GreenLanes::off});
    std::ignore = scheduler.add_tenant({.p99 = 1ms});
    Tenant tenant = scheduler.add_tenant(slow());
    const KernelLaunch long_kernel(define_kernel({.name = "long", .duration = 1ms}), {});
    const bool allocates = type == CU_GRAPH_NODE_TYPE_MEM_ALLOC;
    const Graph graph = tenant.capture([&](Stream stream) {
      launch_kernel(KernelLaunch(push, {}, &log, 0), stream);
      test_driver::add_node(stream, type, 1000);
      launch_kernel(long_kernel, stream);
    });
    const std::size_t first = launches().size();
    tenant.submit(graph).wait();
    EXPECT_THAT(launched_pieces(first), ElementsAre(2));
    EXPECT_THAT(graph.info().uncut_reason, HasSubstr(allocates ? "allocation" : "conditional"));
    EXPECT_THAT(scheduler.warnings(), ElementsAre(HasSubstr("a graph of 3 nodes runs whole")));
    EXPECT_EQ(tenant.stats().controlled_share(), 0);
    EXPECT_EQ(tenant.stats().memory.used, allocates ? 1000 : 0);
  }
}

TEST_F(Graphs, TheMetricsLeaveOutWhatEscapesToTheDefaultStream) {
  Scheduler scheduler;
  Profile profile = profile_of(shape(1, 1), 1h, 1, {}, "push");
  profile.control = {.default_stream = 0.25};
  Tenant tenant = scheduler.add_tenant({.profile = profile});
  tenant.submit(capture(tenant, {{}, {0}})).wait();
  EXPECT_NEAR(tenant.stats().controlled_share().value_or(0), 0.75, 1e-9);
  EXPECT_THAT(scheduler.warnings(), ElementsAre(HasSubstr("25% of the kernel time escapes")));
}

TEST_F(Graphs, QueuedRequestsGetTheirOwnOutputsAcrossLaneChanges) {
  constexpr int requests = 100;
  Scheduler scheduler({.green_lanes = GreenLanes::all});
  std::ignore = scheduler.add_tenant({.p99 = 1s});
  for (const bool has_target : {false, true}) {
    TenantOptions options = slow(8);
    if (has_target) options.p99 = 1h;
    Tenant tenant = scheduler.add_tenant(options);
    const Graph graph = capture_polynomial(tenant);
    const DeviceBuffer buffer(tenant.memory(), 2 * sizeof(int) * requests);
    const std::span<int> in(buffer.data<int>(), requests);
    const std::span<int> out(buffer.data<int>() + requests, requests);
    std::iota(in.begin(), in.end(), 7);
    const std::size_t first = launches().size();
    {
      const Hold hold("push");
      for (std::size_t i = 0; i < requests; ++i) {
        submit(tenant, graph, &in[i], &out[i]);
        if (i == 50 && has_target)
          // A tenant with a tighter target lowers this tenant's priority.
          std::ignore = scheduler.add_tenant({.p99 = 1ms});
      }
    }
    tenant.leave().wait();
    for (std::size_t i = 0; i < requests; ++i) ASSERT_EQ(out[i], polynomial(in[i])) << i;

    const auto all = launches();
    if (has_target) {
      EXPECT_EQ(all[first].priority, -4);
      EXPECT_EQ(all.back().priority, -3);
    } else {
      for (std::size_t i = first; i < all.size(); ++i)
        ASSERT_EQ(all[i].sms.count(), i % 6 == 3 ? 132 : 8) << i;
    }
  }
}

TEST_F(Graphs, StayOffGreenLanesWithoutAProof) {
  Scheduler scheduler;
  Tenant tenant = scheduler.add_tenant(slow(8));
  tenant.submit(capture(tenant, {{}})).wait();
  EXPECT_EQ(launches().back().sms.count(), 132);
}

TEST_F(Graphs, ARequestWaitsForItsEventAndKeepsItsBuffers) {
  Scheduler scheduler;
  Tenant tenant = scheduler.add_tenant();
  std::optional<Graph> graph = capture_polynomial(tenant);
  auto buffer = std::make_shared<DeviceBuffer>(tenant.memory(), sizeof(int));
  int* const cell = buffer->data<int>();
  const KernelLaunch producer(
      define_kernel({.name = "producer", .body = [=](auto&&...) { *cell = 5; }}), {});
  tenant.prepare(producer);
  const Hold hold("producer");
  launch_kernel(producer, probe->stream());
  const OwnedEvent ready = make_event();
  INFILL_CU(cuEventRecord, ready.get(), probe->stream());

  int result = 0;
  const Ticket ticket = tenant.submit(
      *graph,
      {std::array<const void*, 1>{cell}, std::array<void*, 1>{cell}, ready.get(),
       std::shared_ptr<void>(cell, [&, buffer = std::move(buffer)](void*) { result = *cell; })});
  graph.reset();
  EXPECT_FALSE(ticket.wait_for(2ms));
  EXPECT_EQ(tenant.memory().usage().used, 2 * sizeof(int));
  test_driver::release("producer");
  tenant.leave().wait();
  EXPECT_EQ(result, polynomial(5));
  EXPECT_EQ(tenant.memory().usage().used, 0);
}

TEST_F(Graphs, OneTenantCapturesAndLeavesWhileAnotherServes) {
  Scheduler scheduler;
  Tenant server = scheduler.add_tenant({.p99 = 1s});
  const Graph served = capture_polynomial(server);
  const DeviceBuffer buffer(server.memory(), 2 * sizeof(int));
  int* const cells = buffer.data<int>();
  const auto serve = [&](int x) {
    cells[0] = x;
    submit(server, served, cells, cells + 1).wait();
    EXPECT_EQ(cells[1], polynomial(x));
  };
  // A device-wide wait would hang on this kernel.
  const Hold hold("endless");
  scheduler.add_tenant({.p99 = 1s}).submit(plain_kernel("endless"));
  {
    Tenant guest = scheduler.add_tenant();
    const KernelLaunch kernel(push, {}, &log, 1);
    guest.prepare(kernel);
    const Graph graph = guest.capture([&](Stream stream) {
      const DeviceBuffer scratch(guest.memory(), 100, stream);
      launch_kernel(kernel, stream);
      std::async(std::launch::async, serve, 1).get();
      launch_kernel(kernel, stream);
    });
    guest.warm_up(graph);
    EXPECT_EQ(guest.stats().memory.used, 100);
    guest.submit(graph);
    serve(2);
    guest.leave().wait();
  }
  serve(3);
  EXPECT_EQ(test_driver::counts().device_waits, 0);
}

TEST_F(Graphs, AWarmUpCutsAroundTheNodeThatTakesTheTime) {
  Scheduler scheduler;
  Tenant tenant = scheduler.add_tenant();
  const KernelLaunch quick = plain_kernel("quick");
  const KernelLaunch heavy(
      define_kernel({.name = "heavy", .body = [](auto&&...) { std::this_thread::sleep_for(1ms); }}),
      {});
  const Graph graph = tenant.capture([&](Stream stream) {
    for (const KernelLaunch& kernel : {heavy, quick, heavy, quick}) launch_kernel(kernel, stream);
  });
  EXPECT_THAT(graph.info().pieces, ElementsAre(4));
  EXPECT_EQ(graph.info().expected_time, std::nullopt);
  tenant.warm_up(graph);
  EXPECT_THAT(graph.info().pieces, ElementsAre(1, 1, 1, 1));
  EXPECT_GE(graph.info().node_times.at(0), 1ms);
  EXPECT_GE(graph.info().node_times.at(2), 1ms);
  EXPECT_EQ(tenant.stats().requests.accepted, 0);
}

TEST_F(Graphs, MistakesAreRefusedAndTheTenantCarriesOn) {
  Scheduler scheduler;
  Tenant tenant = scheduler.add_tenant({.memory = KiB});
  const auto refusal = [&](Closure closure) {
    return error_of<std::exception>([&] { return tenant.capture(std::move(closure)); });
  };
  EXPECT_THAT(refusal([](Stream) {}), HasSubstr("the graph is empty"));
  EXPECT_THAT(refusal([](Stream) { throw std::domain_error("mine"); }), "mine");
  EXPECT_THAT(refusal([](Stream stream) { driver().cuStreamSynchronize(stream); }),
              HasSubstr("spoiled by a call"));
  EXPECT_THAT(refusal([](Stream stream) {
                test_driver::add_node(stream, CU_GRAPH_NODE_TYPE_MEM_ALLOC, MiB);
              }),
              HasSubstr("its limit is 1Ki"));
  EXPECT_THROW(std::ignore = tenant.adopt(nullptr), InputError);

  const Graph graph = capture_polynomial(tenant);
  EXPECT_THAT(error_of([&] { return tenant.submit(graph); }),
              HasSubstr("has 1 inputs, and the request 0"));
  EXPECT_THAT(error_of([&] { return submit(tenant, graph, nullptr, nullptr); }),
              HasSubstr("input 0 is null"));
  EXPECT_THAT(error_of([&] { return scheduler.add_tenant().submit(graph); }),
              HasSubstr("another tenant's"));
  tenant.leave().wait();
  EXPECT_THROW(std::ignore = tenant.capture_stream(), ClosedError);
}

TEST_F(Graphs, SurviveAnErrorAtEachDriverCallInTurn) {
  probe.reset();
  int call = 0;
  for (bool has_failed = true; has_failed && !HasFailure(); ++call) {
    test_driver::fail_any_call(CUDA_ERROR_UNKNOWN, call);
    try {
      Scheduler scheduler({.green_lanes = GreenLanes::all, .timeline_length = 0});
      std::ignore = scheduler.add_tenant({.p99 = 1s});
      Tenant tenant = scheduler.add_tenant(slow(8));
      const Graph graph = capture_polynomial(tenant);
      const DeviceBuffer buffer(tenant.memory(), sizeof(int));
      *buffer.data<int>() = 4;
      submit(tenant, graph, buffer.data<int>(), buffer.data<int>()).wait();
      EXPECT_EQ(*buffer.data<int>(), polynomial(4));
    } catch (const Error& error) {
      EXPECT_THAT(error.what(), HasSubstr("CUDA error 999"));
    }
    has_failed = test_driver::pending_failures() == 0;
    TearDown();
  }
  EXPECT_GT(call, 200) << "It stopped at that call.";
}

TEST_F(Graphs, AreCapturedFromC) {
  infill_scheduler* scheduler = nullptr;
  infill_tenant* tenant = nullptr;
  ASSERT_EQ(infill_scheduler_create(nullptr, &scheduler), INFILL_OK);
  ASSERT_EQ(infill_tenant_add(scheduler, nullptr, &tenant), INFILL_OK);
  KernelLaunch kernel(push, {}, &log, 9);
  int releases = 0;
  const infill_release count = [](void* owner) { ++*static_cast<int*>(owner); };
  const infill_graph_layout layout{
      .struct_size = sizeof layout, .owner = &releases, .release = count};
  const infill_closure enqueue = [](CUstream stream, void* data) {
    launch_kernel(*static_cast<KernelLaunch*>(data), stream);
    return 0;
  };
  infill_graph* graph = nullptr;
  EXPECT_EQ(infill_graph_capture(tenant, nullptr, &kernel, &layout, &graph), INFILL_ERROR_INPUT);
  EXPECT_EQ(releases, 1);
  ASSERT_EQ(infill_graph_capture(tenant, enqueue, &kernel, &layout, &graph), INFILL_OK);
  const infill_buffers buffers{.struct_size = sizeof buffers, .owner = &releases, .release = count};
  EXPECT_EQ(infill_submit_graph(tenant, graph, &buffers, nullptr), INFILL_OK);
  infill_scheduler_release(scheduler);
  infill_graph_release(graph);
  infill_tenant_release(tenant);
  EXPECT_THAT(log, ElementsAre(9));
  EXPECT_EQ(releases, 3);
}

}  // namespace
}  // namespace infill::test
