#include <infill/scheduler.hpp>

#include <future>
#include <numeric>
#include <set>

#include "runtime/cuda/context.hpp"
#include "runtime/cuda/handles.hpp"
#include "test/support/runtime_fixture.hpp"

namespace infill::test {
namespace {

class EveryPolicy : public DriverTest, public testing::WithParamInterface<const char*> {};
INSTANTIATE_TEST_SUITE_P(Scheduler, EveryPolicy,
                         testing::Values("serial", "streams", "priority", "infill"),
                         [](const auto& test) { return test.param; });

TEST_P(EveryPolicy, RunsEachTenantsWorkInOrderWhileOthersJoin) {
  constexpr int rounds = 30;
  Function push = push_kernel();
  std::array<std::vector<int>, 4> logs;
  {
    Scheduler scheduler({.policy = GetParam()});
    std::vector<std::jthread> threads;
    for (std::size_t i = 0; i < logs.size(); ++i) {
      // Each target is tighter than the last, which moves earlier tenants to other streams.
      Tenant tenant = scheduler.add_tenant(
          {.p99 = i == 0 ? std::nullopt : std::optional(Duration(10ms) / static_cast<int>(i))});
      threads.emplace_back([=, log = &logs[i]]() mutable {
        for (int value = 0; value < 4 * rounds; value += 4) {
          tenant.submit(KernelLaunch(push, {}, log, value));
          tenant.submit(
              {KernelLaunch(push, {}, log, value + 1), KernelLaunch(push, {}, log, value + 2)});
          tenant.submit([=](Stream stream) {
            launch_kernel(KernelLaunch(push, {}, log, value + 3), stream);
          });
        }
      });
    }
  }
  std::vector<int> expected(std::size_t{4} * rounds);
  std::iota(expected.begin(), expected.end(), 0);
  for (const auto& log : logs) EXPECT_EQ(log, expected);
}

TEST_P(EveryPolicy, UsesTheStreamsAndPrioritiesThatItPromises) {
  Scheduler scheduler({.policy = GetParam()});
  Tenant batch = scheduler.add_tenant();
  Tenant loose = scheduler.add_tenant({.p99 = 9ms});
  Tenant tight = scheduler.add_tenant({.p99 = 1ms});
  for (Tenant* tenant : {&batch, &loose, &tight}) tenant->submit(plain_kernel("k")).wait();

  std::set<CUstream> streams;
  std::vector<int> priorities;
  for (const auto& launch : launches()) {
    streams.insert(launch.stream);
    priorities.push_back(launch.priority);
  }
  const std::string policy = GetParam();
  EXPECT_EQ(streams.size(), policy == "serial" ? 1 : 3);
  EXPECT_EQ(priorities, policy == "priority" || policy == "infill" ? (std::vector{0, -4, -5})
                                                                   : std::vector(3, 0));
}

using SchedulerTest = DriverTest;

TEST_F(SchedulerTest, PassesGeometryAndArgumentsOn) {
  std::vector<int> log;
  Scheduler scheduler;
  const Geometry geometry{{2, 3, 4}, {8, 4, 2}, 1024};
  const RequestTimes times =
      scheduler.add_tenant().submit(KernelLaunch(push_kernel(), geometry, &log, 42)).wait();
  EXPECT_THAT(log, ElementsAre(42));
  EXPECT_EQ(launches().at(0).geometry, geometry);
  EXPECT_LE(times.submitted, times.started);
  EXPECT_LT(times.started, times.finished);
}

TEST_F(SchedulerTest, LaunchesOnTheCallersThreadWhenItIsIdle) {
  Scheduler scheduler;
  scheduler.add_tenant().submit(plain_kernel("k"));
  ASSERT_EQ(launches().size(), 1);
  EXPECT_EQ(launches()[0].thread, std::this_thread::get_id());
}

TEST_F(SchedulerTest, PassesOnMoreArgumentsThanFitInline) {
  constexpr std::size_t count = 100;
  std::vector<std::size_t> seen;
  KernelLaunch kernel(
      define_kernel({.name = "wide",
                     .parameters = std::vector<std::size_t>(count, 8),
                     .body =
                         [&](auto&, void* const* arguments) {
                           for (std::size_t i = 0; i < count; ++i)
                             seen.push_back(*static_cast<std::size_t*>(arguments[i]));
                         }}),
      {});
  std::vector<std::size_t> given(count);
  std::iota(given.begin(), given.end(), 7);
  for (const std::size_t& value : given) kernel.add_argument(std::as_bytes(std::span(&value, 1)));
  Scheduler().add_tenant().submit(kernel).wait();
  EXPECT_EQ(seen, given);
}

TEST_F(SchedulerTest, HasAGpuToItselfAndSharesAProcess) {
  test_driver::set_device_count(2);
  Scheduler first;
  Scheduler second({.gpu = 1});
  EXPECT_THAT(error_of([] { Scheduler third; }), HasSubstr("GPU 0 already has a scheduler"));
  second.add_tenant({.name = "same"}).submit(plain_kernel("k")).wait();
  first.add_tenant({.name = "same"}).submit(plain_kernel("k")).wait();
  EXPECT_EQ(launches().at(0).device, 1);
  EXPECT_EQ(launches().at(1).device, 0);
  EXPECT_NE(first.snapshot().uuid, second.snapshot().uuid);
  EXPECT_TRUE(first.shutdown(Pending::drain, forever));
  EXPECT_NO_THROW(Scheduler());
}

TEST_F(SchedulerTest, ARequestThatForksEndsAtItsJoin) {
  const PrimaryContext context(0);
  const ContextScope scope(context);
  const std::array sides = {make_stream(), make_stream()};
  const OwnedEvent event = make_event();
  const std::array kernels = {plain_kernel("main"), plain_kernel("left"), plain_kernel("right")};
  Scheduler scheduler;
  Tenant tenant = scheduler.add_tenant();
  for (const KernelLaunch& kernel : kernels) tenant.prepare(kernel);
  const Hold hold("right");
  const Ticket ticket = tenant.submit([&](Stream stream) {
    const auto follow = [&](Stream later, Stream earlier) {
      INFILL_CU(cuEventRecord, event.get(), earlier);
      INFILL_CU(cuStreamWaitEvent, later, event.get(), 0);
    };
    launch_kernel(kernels[0], stream);
    for (std::size_t i = 0; i < 2; ++i) {
      follow(sides[i].get(), stream);
      launch_kernel(kernels[i + 1], sides[i].get());
    }
    for (const OwnedStream& side : sides) follow(stream, side.get());
  });
  ASSERT_TRUE(eventually([] { return launches().size() == 3; }));
  constexpr Duration held = 20ms;
  EXPECT_FALSE(ticket.wait_for(held));
  test_driver::release("right");
  ticket.wait();
  // The time on the side stream is charged to the tenant.
  EXPECT_GE(tenant.stats().gpu_time, held);
  EXPECT_GE(tenant.stats().run_latency.sum(), held);
}

TEST_F(SchedulerTest, AClosureThatBlocksUntilAnotherTenantCompletesHoldsNoOneUp) {
  Scheduler scheduler;
  std::promise<void> other_has_completed;
  const Ticket blocked =
      scheduler.add_tenant().submit([&](Stream) { other_has_completed.get_future().wait(); });
  scheduler.add_tenant().submit(plain_kernel("k")).wait();
  EXPECT_FALSE(blocked.done());
  other_has_completed.set_value();
  blocked.wait();
}

TEST_F(SchedulerTest, KeepsWorkOnTheHostOnceAStreamWouldBlock) {
  Scheduler scheduler;
  // Under a short target, the held kernel would soon make the tenant past saving.
  Tenant tenant = scheduler.add_tenant({.p99 = 1h});
  const KernelLaunch kernel = plain_kernel("k");
  const Hold hold("k");
  for (int i = 0; i < 1000; ++i) tenant.submit(kernel);
  EXPECT_EQ(launches().size(), 256);
}

TEST_F(SchedulerTest, ObservedTimesRefineAProfile) {
  Scheduler scheduler;
  Tenant tenant = scheduler.add_tenant({.profile = profile_of(shape(1, 1), 1h, 1, {}, "k")});
  const KernelLaunch kernel = plain_kernel("k");
  EXPECT_EQ(tenant.expected_time(kernel), 1h);
  EXPECT_EQ(tenant.expected_time(plain_kernel("other")), std::nullopt);
  for (int run = 0; run < 20; ++run) tenant.submit(kernel).wait();
  EXPECT_LT(tenant.expected_time(kernel), 30min);
}

TEST_F(SchedulerTest, LearnsTheKernelsOfARequestThatAlwaysGoesWhole) {
  Scheduler scheduler;
  Tenant tenant = scheduler.add_tenant({.p99 = 1ms});
  const std::array kernels = {plain_kernel("a"), plain_kernel("b")};
  const RequestTimes times = tenant.submit(kernels).wait();
  for (const KernelLaunch& kernel : kernels) {
    EXPECT_THAT(tenant.expected_time(kernel),
                testing::Optional(testing::Le(times.finished - times.started)));
  }
}

TEST_F(SchedulerTest, ATicketIsNotDoneBeforeItsKernel) {
  Scheduler scheduler;
  const Hold hold("slow");
  const Ticket slow = scheduler.add_tenant({.p99 = 1s}).submit(plain_kernel("slow"));
  scheduler.add_tenant({.p99 = 1s}).submit(plain_kernel("fast")).wait();
  EXPECT_FALSE(slow.done());
}

TEST_F(SchedulerTest, RefusesBadRequestsAtOnce) {
  Scheduler scheduler;
  Tenant tenant = scheduler.add_tenant({.name = "web"});
  const auto refusal = [&](auto request) {
    return error_of([&] { return tenant.submit(request); });
  };
  EXPECT_THAT(refusal(KernelLaunch(push_kernel(), {}, nullptr, 1.0)),
              HasSubstr("tenant \"web\": kernel push takes parameters of [8, 4] bytes, and was "
                        "given arguments of [8, 8]"));
  EXPECT_THAT(refusal(KernelLaunch(define_kernel({"k"}), {.block = {2048}})),
              HasSubstr("cannot launch"));
  EXPECT_THAT(refusal(KernelLaunch(define_kernel({"k"}), {.grid = {0}})),
              HasSubstr("cannot launch"));
  EXPECT_THAT(refusal(KernelLaunch(define_kernel({"k"}), {.grid = {3}, .cluster = {2}})),
              HasSubstr("2 blocks to a cluster"));
  EXPECT_THAT(refusal(KernelLaunch(define_kernel({"k"}),
                                   {.grid = {265}, .block = {1024}, .cooperative = true})),
              HasSubstr("cooperative kernel"));
  EXPECT_THAT(refusal(KernelLaunch::elastic(define_kernel({"k"}), {.items = 0})),
              HasSubstr("extent"));
  EXPECT_THAT(refusal(KernelLaunch(nullptr, {})), HasSubstr("null"));
  EXPECT_THAT(refusal(std::vector<KernelLaunch>()), HasSubstr("at least one"));
  EXPECT_THAT(refusal(Closure()), HasSubstr("empty"));
  EXPECT_THAT(error_of([&] { return scheduler.add_tenant({.weight = 0}); }), HasSubstr("weight"));
  EXPECT_THAT(error_of([&] { return scheduler.add_tenant({.p99 = 0ms}); }), HasSubstr("p99"));
  EXPECT_THROW(Scheduler({.policy = "fastest"}), InputError);
  EXPECT_THROW(Scheduler({.gpu = 1}), NoGpuError);
}

TEST_F(SchedulerTest, ATenantThatCannotJoinChangesNothing) {
  Scheduler scheduler;
  test_driver::fail_call("cuStreamCreateWithPriority", CUDA_ERROR_OUT_OF_MEMORY);
  EXPECT_THROW(std::ignore = scheduler.add_tenant(), CudaError);
  scheduler.add_tenant().submit(plain_kernel("k")).wait();
  EXPECT_THAT(launched_names(), ElementsAre("k"));
}

TEST_F(SchedulerTest, AClosureMayWaitForAnotherTenant) {
  Scheduler scheduler;
  Tenant other = scheduler.add_tenant();
  std::thread::id ran_on;
  scheduler.add_tenant()
      .submit([&](Stream) {
        ran_on = std::this_thread::get_id();
        other.submit(plain_kernel("inner")).wait();
      })
      .wait();
  EXPECT_NE(ran_on, std::this_thread::get_id());
  EXPECT_THAT(launched_names(), ElementsAre("inner"));
}

TEST_F(SchedulerTest, AClosuresCapturesLiveUntilItsWorkEnds) {
  Scheduler scheduler({.policy = "streams"});
  const Hold hold("slow");
  auto buffer = std::make_shared<int>();
  const std::weak_ptr<int> watcher = buffer;
  Tenant tenant = scheduler.add_tenant();
  tenant.submit(
      [buffer = std::move(buffer)](Stream stream) { launch_kernel(plain_kernel("slow"), stream); });
  tenant.submit(plain_kernel("next"));  // This is launched once the closure has returned.
  ASSERT_TRUE(eventually([] { return launches().size() == 2; }));
  EXPECT_FALSE(watcher.expired());
  test_driver::release("slow");
  EXPECT_TRUE(eventually([&] { return watcher.expired(); }));
}

TEST_F(SchedulerTest, LeavesTheCallersContextAndCaptureAlone) {
  Scheduler scheduler;
  Tenant tenant = scheduler.add_tenant();
  tenant.submit(plain_kernel("k")).wait();
  CUcontext current = nullptr;
  INFILL_CU(cuCtxGetCurrent, &current);
  EXPECT_EQ(current, nullptr);
  CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
  INFILL_CU(cuThreadExchangeStreamCaptureMode, &mode);
  EXPECT_EQ(mode, CU_STREAM_CAPTURE_MODE_GLOBAL);

  const PrimaryContext context(0);
  const ContextScope scope(context);
  const OwnedStream stream = make_stream();
  INFILL_CU(cuStreamBeginCapture, stream.get(), CU_STREAM_CAPTURE_MODE_GLOBAL);
  tenant.submit(plain_kernel("k")).wait();
  CUgraph graph = nullptr;
  INFILL_CU(cuStreamEndCapture, stream.get(), &graph);
  INFILL_CU(cuGraphDestroy, graph);
}

TEST_F(SchedulerTest, HandlesOutliveTheScheduler) {
  auto scheduler = std::make_unique<Scheduler>();
  Tenant tenant = scheduler->add_tenant();
  const Ticket ticket = tenant.submit(plain_kernel("k"));
  scheduler.reset();
  EXPECT_TRUE(ticket.done());
  EXPECT_THAT(error_of<Error>([&] { return tenant.submit(plain_kernel("k")); }),
              HasSubstr("shut down"));
}

TEST_F(SchedulerTest, WarnsWhenStreamsOutnumberConnections) {
  Scheduler scheduler;
  for (int i = 0; i < 2 * driver().connections; ++i) scheduler.add_tenant().leave().wait();
  for (int i = 0; i < driver().connections; ++i) std::ignore = scheduler.add_tenant();
  EXPECT_THAT(scheduler.warnings(), testing::IsEmpty());
  std::ignore = scheduler.add_tenant();
  EXPECT_THAT(scheduler.warnings(), ElementsAre(HasSubstr("CUDA_DEVICE_MAX_CONNECTIONS")));
}

TEST_F(SchedulerTest, AnUnprofiledKernelGoesAloneUntilItHasBeenObserved) {
  Scheduler scheduler;
  Tenant tenant = scheduler.add_tenant();
  const KernelLaunch kernel = plain_kernel("k");
  {
    const Hold hold("k");
    tenant.submit(kernel);
    const Ticket second = tenant.submit(kernel);
    EXPECT_EQ(launches().size(), 1);
    test_driver::release("k");
    second.wait();
  }
  const Hold hold("k");
  tenant.submit(kernel);
  tenant.submit(kernel);
  EXPECT_EQ(launches().size(), 4);
}

}  // namespace
}  // namespace infill::test
