#include <malloc.h>

#include <infill/infill.h>

#include "runtime/cuda/context.hpp"
#include "runtime/cuda/handles.hpp"
#include "test/support/allocation_count.hpp"
#include "test/support/runtime_fixture.hpp"

namespace infill::test {
namespace {

class Allocations : public DriverTest {
 protected:
  // Returns the fewest heap allocations that 200 rounds made, over ten attempts. How far a pool
  // grows depends on timing, so some attempts may allocate. An allocation by every request would
  // show in all of them.
  template <class Round>
  static std::int64_t fewest_in_a_round(Round round) {
    std::int64_t fewest = 1'000'000;
    for (int attempt = 0; attempt < 10; ++attempt) {
      const std::int64_t before = allocations();
      for (int i = 0; i < 200; ++i) round();
      fewest = std::min(fewest, allocations() - before);
    }
    return fewest;
  }

  Function function = define_kernel({.name = "k", .parameters = {8, 4}});
};

TEST_F(Allocations, AreCounted) {
  std::vector<std::unique_ptr<int>> kept;
  EXPECT_GE(fewest_in_a_round([&] { kept.push_back(std::make_unique<int>()); }), 200);
}

TEST_F(Allocations, ALaunchInSteadyStateMakesNone) {
  for (const char* policy : {"serial", "streams", "priority", "infill"}) {
    Scheduler scheduler({.policy = policy});
    Tenant web = scheduler.add_tenant({.p99 = 1ms});
    Tenant batch = scheduler.add_tenant({.group = Group{"team"}, .sms = 16});
    const auto round = [&] {
      const KernelLaunch kernel(function, {}, nullptr, 1);
      batch.submit({kernel, KernelLaunch::elastic(function, {1'000'000}, nullptr, 2)});
      const Ticket ticket = batch.submit(kernel);
      web.submit(kernel).wait();
      ticket.wait();
    };
    EXPECT_EQ(fewest_in_a_round(round), 0) << policy;
  }
}

TEST_F(Allocations, AKernelInRangesInSteadyStateMakesNone) {
  Scheduler scheduler;
  std::ignore = scheduler.add_tenant({.p99 = 300us});
  Tenant batch =
      scheduler.add_tenant({.profile = profile_of(shape(2112, 256), 200us, 1, {}, "long")});
  constexpr std::int64_t items = std::int64_t{2112} * 256;
  const KernelLaunch kernel =
      KernelLaunch::elastic(define_kernel({.name = "long", .parameters = {16}, .duration = 100us}),
                            {items}, ItemRange{0, items});
  EXPECT_EQ(fewest_in_a_round([&] { batch.submit(kernel).wait(); }), 0);
  EXPECT_GT(launches().size(), batch.stats().requests.completed);
}

TEST_F(Allocations, WhatAPeakTookIsGivenBackWhileRequestsGoOn) {
  const auto in_use = [] {
    const struct mallinfo2 usage = ::mallinfo2();
    return static_cast<std::int64_t>(usage.uordblks + usage.hblkhd);
  };
  // In its normal mode, the test driver would keep a log of the launches.
  test_driver::set_instant(true);
  Scheduler scheduler({.timeline_length = 0});
  Tenant tenant = scheduler.add_tenant({.queue = 10'000});
  const std::vector kernels(8, KernelLaunch(function, {}, nullptr, 1));
  const std::int64_t before = in_use();
  Gate gate(tenant);
  for (int i = 0; i < 8000; ++i) tenant.submit(kernels);
  const std::int64_t peak = in_use() - before;
  gate.open();
  EXPECT_TRUE(eventually([&] {
    tenant.submit(kernels).wait();
    return in_use() - before < peak / 100;
  }));
}

TEST_F(Allocations, ACapturedRequestInSteadyStateMakesNone) {
  Scheduler scheduler;
  std::ignore = scheduler.add_tenant({.p99 = 1ms});
  Tenant tenant = scheduler.add_tenant();
  const auto buffer = std::make_shared<DeviceBuffer>(tenant.memory(), 8);
  const Region region{buffer->data(), 4};
  const Graph graph = tenant.capture(
      [&](Stream stream) {
        for (int i = 0; i < 20; ++i) launch_kernel(KernelLaunch(function, {}, nullptr, i), stream);
      },
      {{region}, {region}});
  ASSERT_GT(graph.info().pieces.size(), 1);
  const std::array<const void*, 1> inputs = {buffer->data<int>() + 1};
  const std::array<void*, 1> outputs = {buffer->data<int>() + 1};
  EXPECT_EQ(
      fewest_in_a_round([&] { tenant.submit(graph, {inputs, outputs, nullptr, buffer}).wait(); }),
      0);
}

TEST_F(Allocations, ARequestWithPageableCopiesWaitsAndATimeLimitMakesNone) {
  const PrimaryContext context(0);
  const ContextScope scope(context);
  const OwnedStream default_stream = make_stream();
  const OwnedEvent event = make_event();
  test_driver::set_default_stream(default_stream.get());
  Scheduler scheduler;
  Tenant tenant = scheduler.add_tenant({.expire_after = 1h});
  const DeviceBuffer device(tenant.memory(), sizeof(int));
  const KernelLaunch kernel(function, {}, nullptr, 1);
  tenant.prepare(kernel);
  int value = 0;
  const auto round = [&] {
    launch_kernel(kernel, default_stream.get());
    INFILL_CU(cuEventRecord, event.get(), default_stream.get());
    tenant
        .submit({Copy{device.data(), &value, sizeof value}, kernel,
                 Copy{&value, device.data(), sizeof value}},
                {.after = event.get()})
        .wait();
  };
  EXPECT_EQ(fewest_in_a_round(round), 0);
}

TEST_F(Allocations, ALaunchFromCInSteadyStateMakesNone) {
  infill_scheduler* scheduler = nullptr;
  infill_tenant* tenant = nullptr;
  ASSERT_EQ(infill_scheduler_create(nullptr, &scheduler), INFILL_OK);
  ASSERT_EQ(infill_tenant_add(scheduler, nullptr, &tenant), INFILL_OK);
  const std::int64_t value = 0;
  const std::array<infill_argument, 2> arguments = {{{&value, 8}, {&value, 4}}};
  const infill_kernel kernel{sizeof kernel, function, arguments.data(), 2, {1}, {32}};
  const auto round = [&] {
    infill_ticket* ticket = nullptr;
    ASSERT_EQ(infill_submit_kernels(tenant, &kernel, 1, &ticket), INFILL_OK);
    ASSERT_EQ(infill_ticket_wait(ticket, INFILL_FOREVER), INFILL_OK);
    infill_ticket_release(ticket);
  };
  EXPECT_EQ(fewest_in_a_round(round), 0);
  infill_scheduler_release(scheduler);
  infill_tenant_release(tenant);
}

}  // namespace
}  // namespace infill::test
