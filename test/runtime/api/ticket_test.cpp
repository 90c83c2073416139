#include <atomic>
#include <ctime>
#include <fstream>
#include <latch>
#include <random>

#include "test/support/runtime_fixture.hpp"

namespace infill::test {
namespace {

using Tickets = DriverTest;

std::ptrdiff_t callback_threads() {
  const std::filesystem::directory_iterator threads("/proc/self/task");
  return std::count_if(begin(threads), end(threads), [](const auto& thread) {
    std::string name;
    std::ifstream(thread.path() / "comm") >> name;
    return name == "infill-callback";
  });
}

// Returns the CPU time that this thread has used, which the machine's load does not add to.
Duration thread_time() {
  std::timespec time{};
  ::clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return std::chrono::seconds(time.tv_sec) + Duration(time.tv_nsec);
}

TEST_F(Tickets, CancellingStopsOnlyARequestThatHasNotStarted) {
  Scheduler scheduler;
  Tenant tenant = scheduler.add_tenant();
  const Hold hold("first");
  // Kernels of unknown time are launched one by one, so this request has started and still has a
  // kernel to launch.
  const Ticket started = tenant.submit({plain_kernel("first"), plain_kernel("second")});
  const Ticket cancelled = tenant.submit(plain_kernel("never"));
  const Ticket last = tenant.submit(plain_kernel("last"));
  EXPECT_FALSE(started.cancel());
  EXPECT_TRUE(cancelled.cancel());
  EXPECT_FALSE(cancelled.cancel());
  EXPECT_THROW(cancelled.wait(), CancelledError);
  EXPECT_FALSE(last.wait_for(1ms));

  test_driver::release("first");
  last.wait();
  EXPECT_NO_THROW(started.wait());
  EXPECT_THAT(launched_names(), ElementsAre("first", "second", "last"));
  EXPECT_EQ(tenant.stats().requests.cancelled, 1);
}

TEST_F(Tickets, WhatIsLeftAfterCancellingInAnyOrderRunsInOrder) {
  std::mt19937 random(1);
  Scheduler scheduler;
  Tenant tenant = scheduler.add_tenant();
  const Function push = push_kernel();
  for (const unsigned percent : {10U, 50U, 90U, 100U}) {
    std::vector<int> log;
    std::vector<std::pair<int, Ticket>> left;
    left.reserve(200);
    for (int i = 0; i < 200; ++i) {
      left.emplace_back(i, tenant.submit(KernelLaunch(push, {}, &log, i)));
    }
    // The requests run meanwhile, so some are cancelled just behind those in flight.
    std::ranges::shuffle(left, random);
    std::erase_if(left, [&](auto& one) { return random() % 100 < percent && one.second.cancel(); });
    std::vector<int> expected;
    for (const auto& [value, ticket] : left) {
      ticket.wait();
      expected.push_back(value);
    }
    std::ranges::sort(expected);
    EXPECT_EQ(log, expected) << percent;
  }
}

TEST_F(Tickets, CancellingCostsTheSameInAnyOrder) {
  Scheduler scheduler;
  Tenant tenant = scheduler.add_tenant({.queue = 10'000});
  const KernelLaunch kernel = plain_kernel("k");
  const Gate gate(tenant);
  const auto cost = [&](auto arrange) {
    std::vector<Ticket> tickets;
    while (tickets.size() < 8000) tickets.push_back(tenant.submit(kernel));
    arrange(tickets);
    const Duration start = thread_time();
    EXPECT_TRUE(std::ranges::all_of(tickets, &Ticket::cancel));
    return thread_time() - start;
  };
  const Duration oldest_first = cost([](auto&) {});
  EXPECT_LT(cost(std::ranges::reverse), 4 * oldest_first);
  EXPECT_LT(cost([](auto& all) { std::ranges::shuffle(all, std::mt19937(1)); }), 4 * oldest_first);
}

TEST_F(Tickets, ACancelledClosureIsDestroyedWhereItMaySubmit) {
  Scheduler scheduler;
  Tenant tenant = scheduler.add_tenant();
  Tenant other = scheduler.add_tenant({.p99 = 1s});
  Gate gate(tenant);
  std::shared_ptr<void> capture(nullptr,
                                [&](void*) { other.submit(plain_kernel("parting")).wait(); });
  EXPECT_TRUE(tenant.submit([capture = std::move(capture)](Stream) { FAIL(); }).cancel());
  gate.open();
  tenant.leave().wait();
  EXPECT_THAT(launched_names(), ElementsAre("parting"));
}

TEST_F(Tickets, CallbacksRunOnceInOrderOnAThreadThatMayBlock) {
  std::vector<int> order;
  std::thread::id thread;
  Scheduler scheduler;
  Tenant tenant = scheduler.add_tenant();
  Gate gate(tenant);
  gate.ticket.then([&](const Ticket& ticket) {
    EXPECT_TRUE(ticket.done());
    thread = std::this_thread::get_id();
    // This wait would hang if callbacks ran on the polling thread, or under the scheduler's lock.
    tenant.submit(plain_kernel("k")).wait();
    order.push_back(1);
  });
  gate.ticket.then([&](const Ticket&) { order.push_back(2); });
  gate.open();
  gate.ticket.wait();
  std::promise<void> late;
  gate.ticket.then([&](const Ticket&) { late.set_value(); });
  late.get_future().wait();
  EXPECT_THAT(order, ElementsAre(1, 2));
  EXPECT_NE(thread, std::this_thread::get_id());

  scheduler.shutdown(Pending::drain, forever);
  gate.ticket.then([&](const Ticket&) { order.push_back(3); });
  EXPECT_THAT(order, ElementsAre(1, 2, 3));
  EXPECT_THROW(gate.ticket.then({}), InputError);
}

TEST_F(Tickets, ABlockedCallbackDelaysOnlyItsOwnTenantAndItsThreadEndsAfterwards) {
  constexpr int blockers = 8;
  std::latch unblock(1);
  std::atomic<int> blocked = 0;
  std::atomic<int> followers = 0;
  Scheduler scheduler;
  for (int i = 1; i <= blockers; ++i) {
    // Each tenant takes the id of the previous one, which has left.
    Tenant tenant = scheduler.add_tenant();
    tenant.submit(plain_kernel("k")).then([&](auto&) {
      ++blocked;
      unblock.wait();
    });
    const Ticket departure = tenant.leave();
    departure.then([&](auto&) { ++followers; });
    departure.wait();
    EXPECT_TRUE(eventually([&] { return blocked == i; }));
  }
  EXPECT_EQ(followers, 0);
  unblock.count_down();
  EXPECT_TRUE(eventually([&] { return followers == blockers; }));
  EXPECT_TRUE(eventually([] { return callback_threads() <= 2; }));
}

TEST_F(Tickets, WhatACallbackThrowsBecomesAWarning) {
  Scheduler scheduler;
  scheduler.add_tenant().submit(plain_kernel("k")).then([](auto&) {
    throw std::domain_error("mine");
  });
  EXPECT_TRUE(scheduler.shutdown(Pending::drain, forever));
  EXPECT_THAT(scheduler.warnings(), ElementsAre("a callback threw: mine"));
}

TEST_F(Tickets, AClosureCannotWaitForWhatIsQueuedBehindIt) {
  Scheduler scheduler;
  Tenant tenant = scheduler.add_tenant();
  const Ticket ticket = tenant.submit([&](Stream) { tenant.submit(plain_kernel("k")).wait(); });
  EXPECT_THAT(error_of([&] { return ticket.wait(); }), HasSubstr("queued behind it"));
  const Ticket leaving = tenant.submit([&](Stream) {
    const Ticket departure = tenant.leave();
    EXPECT_FALSE(departure.wait_for(0s));
    std::ignore = departure.wait_for(forever);
  });
  EXPECT_THAT(error_of([&] { return leaving.wait(); }), HasSubstr("queued behind it"));
}

TEST_F(Tickets, ACallbackMayDestroyTheScheduler) {
  auto scheduler = std::make_shared<Scheduler>();
  std::optional<Ticket> last;
  {
    Tenant tenant = scheduler->add_tenant();
    Gate gate(tenant);
    last = tenant.submit(plain_kernel("k"));
    gate.ticket.then([scheduler = std::move(scheduler)](auto&) mutable { scheduler.reset(); });
  }
  EXPECT_NO_THROW(last->wait());
  EXPECT_TRUE(eventually(test_driver::is_released));
}

}  // namespace
}  // namespace infill::test
