// Tests tenants' queues, and how tenants join and leave.

#include "test/support/runtime_fixture.hpp"

namespace infill::test {
namespace {

using Tenants = DriverTest;

TEST_F(Tenants, AFullQueueRefuses) {
  Scheduler scheduler;
  Tenant tenant =
      scheduler.add_tenant({.name = "web", .p99 = 1h, .queue = 2, .when_full = WhenFull::refuse});
  const KernelLaunch kernel = plain_kernel("k");
  Gate gate(tenant);
  const Ticket second = tenant.submit(kernel);
  EXPECT_THAT(error_of<QueueFullError>([&] { return tenant.submit(kernel); }),
              HasSubstr("tenant \"web\": its queue of 2 requests is full"));
  second.cancel();
  EXPECT_NO_THROW(tenant.submit(kernel));
  const TenantStats stats = tenant.stats();
  EXPECT_EQ(stats.requests.refused, 1);
  EXPECT_EQ(stats.requests.pending(), 2);
  EXPECT_EQ(stats.missed_targets, 1);
}

TEST_F(Tenants, AFullQueueBlocksUntilThereIsRoomOrTheTenantLeaves) {
  Scheduler scheduler;
  const KernelLaunch kernel = plain_kernel("k");
  for (const bool leaves : {false, true}) {
    Tenant tenant = scheduler.add_tenant({.queue = 1});
    Gate gate(tenant);
    auto blocked = std::async(std::launch::async, [&] { tenant.submit(kernel).wait(); });
    EXPECT_EQ(blocked.wait_for(5ms), std::future_status::timeout);
    if (leaves) {
      tenant.leave();
      EXPECT_THROW(blocked.get(), ClosedError);
    } else {
      gate.open();
      EXPECT_NO_THROW(blocked.get());
    }
  }
}

TEST_F(Tenants, ABlockingSubmitIsRefusedInAClosureOrACallback) {
  Scheduler scheduler;
  Tenant full = scheduler.add_tenant({.p99 = 1s, .queue = 1});
  const Gate gate(full);
  const auto refusal = [&] {
    return error_of<QueueFullError>([&] { return full.submit(plain_kernel("k")); });
  };
  std::promise<std::string> in_closure;
  std::promise<std::string> in_callback;
  scheduler.add_tenant({.p99 = 1s})
      .submit([&](Stream) { in_closure.set_value(refusal()); })
      .then([&](auto&) { in_callback.set_value(refusal()); });
  EXPECT_THAT(in_closure.get_future().get(), HasSubstr("may not wait"));
  EXPECT_THAT(in_callback.get_future().get(), HasSubstr("may not wait"));
}

TEST_F(Tenants, LeaveDrainsOrCancelsWhileAnotherServes) {
  Scheduler scheduler;
  Tenant staying = scheduler.add_tenant({.p99 = 1s});
  for (const Pending pending : {Pending::drain, Pending::cancel}) {
    Tenant tenant = scheduler.add_tenant({.name = "guest"});
    Gate gate(tenant);
    const Ticket queued = tenant.submit(plain_kernel("k"));
    const Ticket gone = tenant.leave(pending);
    EXPECT_THROW(tenant.submit(plain_kernel("k")), ClosedError);
    staying.submit(plain_kernel("k")).wait();
    EXPECT_FALSE(gone.done());
    EXPECT_FALSE(gone.cancel());
    gate.open();
    gone.wait();
    EXPECT_TRUE(tenant.leave().done());
    EXPECT_TRUE(queued.done());
    EXPECT_EQ(tenant.stats().requests.completed, pending == Pending::drain ? 2 : 1);
    EXPECT_THAT(error_of([&] { return scheduler.tenant("guest"); }), HasSubstr("unknown tenant"));
  }
  EXPECT_EQ(test_driver::counts().device_waits, 0);
}

TEST_F(Tenants, TheHandleOfATenantThatLeftDoesNotReachItsSuccessor) {
  Scheduler scheduler;
  Tenant old = scheduler.add_tenant();
  old.leave().wait();
  Tenant successor = scheduler.add_tenant();
  const Gate gate(successor);
  const Ticket queued = successor.submit(plain_kernel("k"));
  old.leave(Pending::cancel).wait();
  EXPECT_FALSE(queued.done());
  EXPECT_EQ(old.stats().requests.accepted, 0);
}

TEST_F(Tenants, ComeFromAFileAllOrNone) {
  const TempFolder folder;
  const auto tenants = load_tenants(folder.write("tenants.toml", R"(
    [[tenant]]
    name = "web"
    p99 = "2ms"
    memory = "50Gi"
    [[tenant]]
    name = "batch"
    memory = "20Gi")"));
  Scheduler scheduler;
  Tenant hog = scheduler.add_tenant({.memory = 20 * GiB});
  EXPECT_THAT(error_of([&] { return scheduler.add_tenants(tenants); }),
              HasSubstr("tenant \"batch\": memory: 20Gi cannot be guaranteed"));
  EXPECT_EQ(scheduler.snapshot().tenants.size(), 1);
  hog.leave().wait();
  scheduler.add_tenants(tenants);
  scheduler.tenant("web").submit(plain_kernel("k")).wait();
  EXPECT_EQ(launches().at(0).priority, -5);
}

TEST_F(Tenants, NamesAreUniqueTextAndAGroupHasOneWeight) {
  Scheduler scheduler;
  const auto refusal = [&](const TenantOptions& options) {
    return error_of([&] { return scheduler.add_tenant(options); });
  };
  EXPECT_EQ(refusal({.name = "tenant-1", .group = Group{"team", 2}}), "");
  EXPECT_EQ(scheduler.add_tenant().name(), "tenant-2");
  EXPECT_THAT(refusal({.name = "tenant-1"}), HasSubstr("another tenant has that name"));
  EXPECT_THAT(refusal({.name = "caf\xE9"}), HasSubstr("UTF-8"));
  EXPECT_THAT(refusal({.group = Group{"team", 3}}), HasSubstr("has weight 2, not 3"));
  EXPECT_THAT(refusal({.queue = 0}), HasSubstr("queue"));
  EXPECT_THAT(refusal({.memory = GiB, .memory_limit = MiB}), HasSubstr("memory_limit"));
}

TEST_F(Tenants, TenSubmittingThreadsGetNoLargerShareThanOne) {
  Scheduler scheduler;
  // Shares are of time, so the kernels take as long as their profiles say. If they ended at once,
  // the number of launches would follow the noise of the host.
  constexpr Duration length = 4ms;
  const Geometry filling{{10'000}, {256}};
  const auto profile = [&](const char* name) {
    return profile_of(shape(10'000, 256), length, 1, {}, name);
  };
  Tenant many = scheduler.add_tenant({.profile = profile("many")});
  Tenant one = scheduler.add_tenant({.profile = profile("one")});
  const KernelLaunch of_many{define_kernel({.name = "many", .duration = length}), filling};
  const KernelLaunch of_one{define_kernel({.name = "one", .duration = length}), filling};
  {
    const Hold hold("many");
    std::vector<std::jthread> threads;
    threads.reserve(10);
    for (int i = 0; i < 10; ++i) {
      threads.emplace_back([&] {
        for (int request = 0; request < 10; ++request) many.submit(of_many);
      });
    }
    threads.clear();
    for (int request = 0; request < 20; ++request) one.submit(of_one);
  }
  scheduler.shutdown(Pending::drain, forever);
  // By threads, `many` would have had ten launches for each of the other's.
  const std::vector<std::string> names = launched_names();
  EXPECT_GE(std::count(names.begin(), names.begin() + 30, "one"), 13);
}

}  // namespace
}  // namespace infill::test
