// Tests that kernels are launched outside the scheduler's lock, by blocking a launch in the driver.

#include "runtime/cuda/green.hpp"
#include "test/support/runtime_fixture.hpp"

namespace infill::test {
namespace {

class Launching : public DriverTest {
 protected:
  // Submits `work` on another thread, and returns once a launch named "slow" has blocked there.
  template <class Work>
  static std::future<Ticket> submit_slowly(Tenant& tenant, Work work) {
    test_driver::block_launches("slow");
    auto submitted = std::async(std::launch::async, [=]() mutable { return tenant.submit(work); });
    EXPECT_TRUE(eventually([] { return test_driver::blocked_launches() == 1; }));
    return submitted;
  }

  // Queues a kernel behind a closure, so that the polling thread launches it, and returns once that
  // launch has blocked.
  static Ticket block_the_poller(Tenant& tenant) {
    test_driver::block_launches("slow");
    Gate gate(tenant);
    Ticket ticket = tenant.submit(plain_kernel("slow"));
    gate.open();
    EXPECT_TRUE(eventually([] { return test_driver::blocked_launches() == 1; }));
    return ticket;
  }
};

TEST_F(Launching, AnUrgentRequestEndsWhileABatchSubmitIsInItsLaunch) {
  Scheduler scheduler;
  Tenant web = scheduler.add_tenant({.p99 = 1ms});
  Tenant batch = scheduler.add_tenant();
  std::future<Ticket> slow = submit_slowly(batch, plain_kernel("slow"));
  const Hold unblocks("none");
  const Ticket ticket = web.submit(plain_kernel("urgent"));
  ASSERT_THAT(launched_names(), ElementsAre("urgent"));
  EXPECT_EQ(launches()[0].thread, std::this_thread::get_id());
  EXPECT_TRUE(ticket.wait_for(30s));
  EXPECT_EQ(scheduler.snapshot().tenants.at(1).requests.pending(), 1);
  test_driver::release_all();
  slow.get().wait();
}

TEST_F(Launching, UrgentRequestsEndUnwatchedWhileThePollerIsInABatchLaunch) {
  Scheduler scheduler;
  Tenant web = scheduler.add_tenant({.p99 = 1ms});
  Tenant batch = scheduler.add_tenant();
  const Hold unblocks("none");
  const Ticket slow = block_the_poller(batch);
  for (int round = 0; round < 3; ++round) {
    // The kernel can be launched only after some thread has seen the closure return.
    web.submit([](Stream) {});
    const Ticket ticket = web.submit(plain_kernel("urgent"));
    ASSERT_TRUE(eventually([&] { return ticket.done(); }));
  }
  EXPECT_EQ(test_driver::blocked_launches(), 1);
  test_driver::release_all();
  slow.wait();
}

TEST_F(Launching, AThreadThatServesAnUrgentTenantLaunchesNoBatchWork) {
  Scheduler scheduler({.policy = "priority"});
  Tenant web = scheduler.add_tenant({.p99 = 1ms});
  Tenant batch = scheduler.add_tenant();
  Tenant other = scheduler.add_tenant();
  const Hold unblocks("none");
  const Ticket slow = block_the_poller(other);
  // Only the threads that serve `web` are left to notice that the second request may go.
  Gate gate(batch);
  const Ticket later = batch.submit(plain_kernel("later"));
  gate.open();
  ASSERT_TRUE(eventually([&] {
    web.submit(plain_kernel("urgent")).wait();
    return batch.stats().lane.segments == 2;
  }));
  web.submit(plain_kernel("urgent")).wait();
  EXPECT_THAT(launched_names(), testing::Each("urgent"));
  test_driver::release_all();
  EXPECT_TRUE(eventually([&] { return later.done() && slow.done(); }));
}

TEST_F(Launching, ATenantsWorkKeepsItsOrderAndLanesBehindABlockedLaunch) {
  Scheduler scheduler({.policy = "streams"});
  Tenant tenant = scheduler.add_tenant({.sms = 8});
  const KernelLaunch in_closure = plain_kernel("closure");
  tenant.prepare(in_closure);
  test_driver::hold("first");
  tenant.submit(plain_kernel("first"));
  std::future<Ticket> slow = submit_slowly(tenant, plain_kernel("slow"));
  const Hold unblocks("none");
  // Any call on the green context now would be a violation: a query, a launch or a check of fit.
  tenant.submit(plain_kernel("fits", {.grid = {8}, .block = {32}, .cluster = {8}}));
  tenant.submit(plain_kernel("too wide", {.grid = {16}, .block = {32}, .cluster = {16}}));
  const Ticket last = tenant.submit([&](Stream stream) { launch_kernel(in_closure, stream); });
  std::ignore = tenant.stream();
  tenant.set_p99(1s);
  scheduler.add_tenant().submit(plain_kernel("other")).wait();
  EXPECT_THAT(launched_names(), ElementsAre("first", "other"));
  test_driver::release_all();
  slow.get().wait();
  last.wait();
  ASSERT_THAT(launched_names(),
              ElementsAre("first", "other", "slow", "fits", "too wide", "closure"));
  EXPECT_EQ(launches()[3].sms.count(), 8);
  EXPECT_EQ(launches()[4].sms.count(), 132);
}

TEST_F(Launching, TheDriverReportsCallsThatOverlapOnAGreenContext) {
  const PrimaryContext context(0);
  const ContextScope scope(context);
  const GreenContext green(context.device(), split_sms(context.device(), 8, 1).groups);
  const OwnedStream stream = green.make_stream();
  test_driver::block_launches("slow");
  std::thread launcher([&] {
    const ContextScope own_scope(context);
    launch_kernel(plain_kernel("slow"), stream.get());
  });
  EXPECT_TRUE(eventually([] { return test_driver::blocked_launches() == 1; }));
  driver().cuStreamQuery(stream.get());
  test_driver::release_all();
  launcher.join();
  INFILL_CU(cuStreamSynchronize, stream.get());
  EXPECT_THAT(test_driver::take_violations(), ElementsAre(HasSubstr("overlap")));
}

TEST_F(Launching, AFailedLaunchEndsItsRequestsBookedSegmentsButNotTheNextRequest) {
  Scheduler scheduler({.policy = "streams"});
  Tenant tenant = scheduler.add_tenant();
  const KernelLaunch slow(define_kernel({.name = "slow", .duration = 1us}), {});
  const KernelLaunch kernel = plain_kernel("k");
  // A request that could miss its time limit goes step by step, with two steps booked at once.
  test_driver::block_launches("slow");
  auto failing = std::async(std::launch::async, [&] {
    return tenant.submit({slow, kernel}, {.expire_after = 1h, .changes_state = false});
  });
  const Hold unblocks("none");
  ASSERT_TRUE(eventually([] { return test_driver::blocked_launches() == 1; }));
  ASSERT_EQ(tenant.stats().lane.segments, 2);
  const Ticket next = tenant.submit(plain_kernel("next"));
  test_driver::fail_call("cuEventRecord", CUDA_ERROR_OUT_OF_MEMORY);
  test_driver::release_all();
  EXPECT_THROW(failing.get().wait(), CudaError);
  next.wait();
  EXPECT_THAT(launched_names(), ElementsAre("slow", "next"));
}

TEST_F(Launching, AnEvictedTenantLaunchesNothingBehindItsBlockedLaunch) {
  Scheduler scheduler({.policy = "streams"});
  Tenant tenant = scheduler.add_tenant();
  std::future<Ticket> slow = submit_slowly(tenant, plain_kernel("slow"));
  const Hold unblocks("none");
  const Ticket booked = tenant.submit(plain_kernel("booked"));
  const Ticket departure = tenant.evict();
  EXPECT_THROW(booked.wait(), AbandonedError);
  EXPECT_FALSE(departure.done());
  test_driver::release_all();
  slow.wait();
  departure.wait();
  EXPECT_THAT(launched_names(), ElementsAre("slow"));
}

TEST_F(Launching, AShutdownKeepsItsLimitWhileThePollerIsInALaunch) {
  Scheduler scheduler;
  Tenant tenant = scheduler.add_tenant();
  const Hold unblocks("none");
  const Ticket slow = block_the_poller(tenant);
  EXPECT_FALSE(scheduler.shutdown(Pending::drain, 1ms));
  EXPECT_THROW(slow.wait(), AbandonedError);
  test_driver::release_all();
  EXPECT_TRUE(scheduler.wind_down(Pending::drain, 30s));
}

}  // namespace
}  // namespace infill::test
