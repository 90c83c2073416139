// Tests the polling thread's core and histograms, and the reports that share the lock with it.

#include <sched.h>

#include <fstream>

#include <infill/infill.h>

#include "runtime/metrics/request_log.hpp"
#include "test/support/runtime_fixture.hpp"

namespace infill::test {
namespace {

class Polling : public DriverTest {
 protected:
  // Returns the cores on which the thread of that name may run.
  static std::vector<int> cores_of(const std::string& name) {
    std::vector<int> cores;
    for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
      std::string found;
      std::getline(std::ifstream(task.path() / "comm"), found);
      cpu_set_t set{};
      if (found != name) continue;
      if (::sched_getaffinity(std::stoi(task.path().filename()), sizeof set, &set) != 0) continue;
      for (std::size_t core = 0; core < CPU_SETSIZE; ++core) {
        if (CPU_ISSET(core, &set)) cores.push_back(static_cast<int>(core));
      }
    }
    return cores;
  }
};

TEST_F(Polling, IsPinnedToItsCoreAndPassesThatOnToNoOtherThread) {
  const int core = ::sched_getcpu();
  Scheduler scheduler({.poller_core = core});
  EXPECT_TRUE(eventually([&] { return cores_of("infill-dispatch") == std::vector{core}; }));

  // The polling thread starts another for a large download, since nothing waits on the ticket.
  Tenant tenant = scheduler.add_tenant();
  std::vector<std::byte> host(MiB);
  const DeviceBuffer device(tenant.memory(), MiB);
  const Ticket ticket = tenant.submit({Copy{host.data(), device.data(), MiB}});
  ASSERT_TRUE(eventually([&] { return ticket.done(); }));
  EXPECT_EQ(cores_of("infill-deliver"), cores_of("infill-cleanup"));
}

TEST_F(Polling, RefusesACoreThatTheProcessMayNotUse) {
  for (const int core : {-1, CPU_SETSIZE - 1, 1'000'000}) {
    EXPECT_THAT([&] { Scheduler({.poller_core = core}); },
                testing::ThrowsMessage<InputError>(HasSubstr(
                    "poller_core: this process may not run on core " + std::to_string(core))));
  }
  infill_scheduler_options options{};
  options.struct_size = sizeof options;
  options.pin_poller = 1;
  options.poller_core = -1;
  infill_scheduler* scheduler = nullptr;
  EXPECT_EQ(infill_scheduler_create(&options, &scheduler), INFILL_ERROR_INPUT);
  EXPECT_THAT(infill_last_error(), HasSubstr("poller_core"));
}

TEST_F(Polling, CountsGapsOnlyWhileRequestsAreUnfinishedAndHoldsAlways) {
  Scheduler scheduler;
  Tenant tenant = scheduler.add_tenant();
  const Snapshot idle = scheduler.snapshot();
  EXPECT_EQ(idle.poll_gap.count(), 0);
  EXPECT_GT(idle.lock_hold.count(), 0);

  const RequestTimes times = tenant.submit(plain_kernel("k")).wait();
  const Snapshot after = scheduler.snapshot();
  EXPECT_GT(after.poll_gap.count(), 0);
  EXPECT_GE(after.poll_gap.sum() + 1ns, times.finished - times.submitted);
  EXPECT_LE(after.poll_gap.sum(), after.uptime - idle.uptime);
  EXPECT_GT(after.lock_hold.count(), idle.lock_hold.count());
  EXPECT_EQ(scheduler.snapshot().poll_gap.count(), after.poll_gap.count());
  EXPECT_THAT(
      to_prometheus(after),
      testing::AllOf(HasSubstr("# TYPE infill_poll_gap_seconds histogram"),
                     HasSubstr("infill_lock_hold_seconds_bucket{"), HasSubstr("le=\"5e-06\"")));
}

TEST_F(Polling, ASnapshotAddsUpWhileTenantsComeAndGo) {
  Scheduler scheduler({.policy = "streams"});
  const KernelLaunch kernel = plain_kernel("k");
  std::vector<Tenant> tenants;
  tenants.reserve(20);
  for (int i = 0; i < 20; ++i) tenants.push_back(scheduler.add_tenant());
  const std::future<void> changes = std::async(std::launch::async, [&] {
    for (std::size_t i = 0; i < 100; ++i) {
      Tenant& tenant = tenants[(7 * i) % tenants.size()];
      tenant.submit(kernel);
      tenant.leave();
      tenant = scheduler.add_tenant();
      tenant.submit(kernel);
    }
  });
  while (changes.wait_for(0s) != std::future_status::ready) {
    const Snapshot snapshot = scheduler.snapshot();
    Seconds sum = snapshot.idle_time + snapshot.departed_time;
    for (const TenantStats& tenant : snapshot.tenants) sum += tenant.gpu_time;
    ASSERT_NEAR(sum.count(), snapshot.uptime.count(), 1e-9);
  }
}

TEST(RequestLogs, AreReadInPartsWithoutWhatWasOverwrittenOrAddedMeanwhile) {
  RequestLog log(4);
  const auto add = [&](int count) {
    for (int i = 0; i < count; ++i) log.add({.submitted = Duration(log.added())});
  };
  add(6);
  std::array<RequestLog::Entry, 2> buffer;
  std::size_t next = 0;
  ASSERT_EQ(log.read(next, 6, buffer).size(), 2);
  EXPECT_EQ(buffer[0].submitted, 2ns);
  add(3);
  ASSERT_EQ(log.read(next, 6, buffer).size(), 1);
  EXPECT_EQ(buffer[0].submitted, 5ns);
  EXPECT_EQ(next, 6);
}

}  // namespace
}  // namespace infill::test
