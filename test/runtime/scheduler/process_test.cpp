// Tests what happens to a scheduler when its process exits or forks.

#include <sys/wait.h>
#include <unistd.h>

#include <httplib.h>

#include <infill/infill.h>
#include <infill/metrics_server.hpp>

#include "test/support/runtime_fixture.hpp"

namespace infill::test {
namespace {

using Process = DriverTest;

// Runs `body` in a forked child, and returns its result, or -1 if a signal ends the child.
template <class Body>
int status_of_child(Body body) {
  const pid_t child = ::fork();
  if (child == 0) {
    ::alarm(60);
    ::_exit(body());
  }
  int status = 0;
  ::waitpid(child, &status, 0);
  return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

[[noreturn]] void exit_with_work_running() {
  Scheduler scheduler;
  test_driver::hold("endless");
  scheduler.add_tenant({.p99 = 1s}).submit(plain_kernel("endless"));
  Tenant tenant = scheduler.add_tenant({.p99 = 1s});
  const Gate gate(tenant);
  tenant.submit(plain_kernel("queued"));
  std::exit(7);  // NOLINT(concurrency-mt-unsafe): other threads are meant to be running.
}

TEST(ProcessDeathTest, ExitWithWorkRunningKeepsTheProgramsStatus) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(exit_with_work_running(), testing::ExitedWithCode(7), "^$");
}

TEST_F(Process, CallsInAForkedChildFailWithTheCause) {
  Scheduler scheduler;
  Tenant tenant = scheduler.add_tenant();
  const KernelLaunch kernel = plain_kernel("k");
  const Gate gate(tenant);
  const std::vector<std::function<void()>> calls = {
      [&] { tenant.submit(kernel); },
      [&] { tenant.submit([](Stream) {}); },
      [&] { tenant.leave(); },
      [&] { std::ignore = tenant.stats(); },
      [&] { std::ignore = tenant.capture_stream(); },
      [&] { std::ignore = tenant.memory().allocate(8); },
      [&] { std::ignore = tenant.memory().reserve(8); },
      [&] { std::ignore = tenant.memory().usage(); },
      [&] { gate.ticket.wait(); },
      [&] { gate.ticket.cancel(); },
      [&] { gate.ticket.then([](auto&) {}); },
      [&] { std::ignore = scheduler.add_tenant(); },
      [&] { std::ignore = scheduler.snapshot(); },
      [&] { const Scheduler another; },
      [&] {
        infill_scheduler* another = nullptr;
        if (infill_scheduler_create(nullptr, &another) != INFILL_ERROR_CLOSED) return;
        throw ClosedError(infill_last_error());
      }};
  const auto count_refusals = [&] {
    return static_cast<int>(std::ranges::count_if(calls, [](const auto& call) {
      try {
        call();
      } catch (const ClosedError& error) {
        return std::string_view(error.what()).find("forked") != std::string_view::npos;
      }
      return false;
    }));
  };
  EXPECT_EQ(status_of_child(count_refusals), std::ssize(calls));
}

TEST_F(Process, DestructorsInAForkedChildWaitForNothingAndLeaveTheParentServing) {
  std::optional<Scheduler> scheduler(std::in_place, SchedulerOptions{.shutdown_limit = forever});
  std::optional<MetricsServer> server(
      std::in_place, [&] { return std::vector{scheduler->snapshot()}; }, Endpoint{.port = 0});
  std::optional tenant = scheduler->add_tenant();
  Gate gate(*tenant);
  std::optional queued = tenant->submit(plain_kernel("k"));
  const auto destroy_all = [&] {
    const bool has_ended = scheduler->shutdown(Pending::drain, forever);
    server.reset();
    scheduler.reset();
    tenant.reset();
    queued.reset();
    return has_ended ? 1 : 7;
  };
  EXPECT_EQ(status_of_child(destroy_all), 7);

  gate.open();
  EXPECT_NO_THROW(queued->wait());
  const httplib::Result health = httplib::Client("127.0.0.1", server->port()).Get("/health");
  ASSERT_TRUE(health);
  EXPECT_EQ(health->status, 200);
}

}  // namespace
}  // namespace infill::test
