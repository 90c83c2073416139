// Tests that a lone tenant saves no time. This program replaces the clock with one that moves only
// while something waits for the GPU, so that the load on the machine cannot change what it
// measures.

#include <dlfcn.h>
#include <unistd.h>

#include <atomic>
#include <ctime>

#include "base/process/shared_library.hpp"
#include "test/runtime/warm_up/warm_up_fixture.hpp"

namespace {

std::atomic<std::int64_t> virtual_nanos = 1'000'000'000;

CUresult after_a_moment(CUresult result) {
  if (result == CUDA_ERROR_NOT_READY) virtual_nanos += 1000;
  return result;
}

}  // namespace

extern "C" int clock_gettime(clockid_t /*clock*/, timespec* time) noexcept {
  // Each reading by one of the scheduler's threads advances the clock, so that no two are equal.
  // The test's own thread spins on the clock, so its readings do not advance it.
  const std::int64_t now = virtual_nanos += gettid() == getpid() ? 0 : 1;
  *time = {now / 1'000'000'000, now % 1'000'000'000};
  return 0;
}

CUresult cuEventQuery(CUevent event) {
  static const auto real = infill::find_function<CUresult (*)(CUevent)>(RTLD_NEXT, "cuEventQuery");
  return after_a_moment(real(event));
}

CUresult cuStreamSynchronize(CUstream stream) {
  CUresult result = CUDA_ERROR_NOT_READY;
  while (result == CUDA_ERROR_NOT_READY) result = after_a_moment(cuStreamQuery(stream));
  return result;
}

namespace infill::test {
namespace {

// The parameters say whether CUPTI is available, whether the graph runs in pieces, and whether its
// requests are queued.
class LoneTenant : public TimedTest,
                   public testing::WithParamInterface<std::tuple<bool, bool, bool>> {};

TEST_P(LoneTenant, SavesNothingUnderALaunchLatency) {
  constexpr int requests = 5;
  const auto [has_cupti, is_cut, is_queued] = GetParam();
  std::optional<ScopedVariable> taken;
  if (!has_cupti) taken.emplace("TEST_CUPTI_TAKEN", "1");
  test_driver::set_launch_latency(7us);
  Scheduler scheduler;
  if (is_cut) std::ignore = scheduler.add_tenant({.p99 = 1ms});
  Tenant tenant = scheduler.add_tenant();
  const Graph graph = tenant.capture(in_a_row(std::vector(100, timed_kernel("k", 20us))));
  tenant.warm_up(graph);
  ASSERT_EQ(tenant.profile().has_value(), has_cupti);
  ASSERT_GE(graph.info().pieces.size(), 10);
  EXPECT_NEAR(Micros(graph.info().expected_time.value_or(0s)).count(), 2000, 5);

  for (int i = 1; i <= requests; ++i) {
    const Ticket ticket = tenant.submit(graph);
    if (!is_queued || i == requests) ticket.wait();
  }
  const Snapshot snapshot = scheduler.snapshot();
  ASSERT_EQ(tenant.stats().lane.segments > requests, is_cut);
  EXPECT_LE(snapshot.saved_time(), 1ns);
  EXPECT_NEAR(snapshot.saved_time() / snapshot.time_alone, 0, 0.005);
  EXPECT_NEAR(Micros(snapshot.time_alone).count() / requests, 2000, 15);
}

INSTANTIATE_TEST_SUITE_P(Savings, LoneTenant,
                         testing::Combine(testing::Bool(), testing::Bool(), testing::Bool()));

}  // namespace
}  // namespace infill::test
