// Tests each feature of the runtime by comparing its results with those of a run alone. A
// workload's CPU reference stands for its result alone, since `WorkloadsMatchTheCpu` shows that
// they agree.

#include <algorithm>
#include <bit>
#include <future>

#include <infill/infill.h>

#include "kernels/probes/lane_proofs.hpp"
#include "runtime/sweep/stopwatch.hpp"
#include "test/gpu/gpu_fixture.hpp"

namespace infill::test {
namespace {

// Reverses an array with the elastic kernels.
class Reversal {
 public:
  explicit Reversal(const probes::ProbeContext& probe)
      : probe_(probe), values_(driver().is_test_driver ? 300'001 : 50'000'001) {
    for (std::size_t i = 0; i < values_.size(); ++i) values_[i] = static_cast<float>(i % 1'000'003);
    in_ = upload(values_, probe.stream());
    out_ = allocate(bytes());
  }

  [[nodiscard]] std::size_t bytes() const { return values_.size() * sizeof(float); }

  [[nodiscard]] KernelLaunch kernel(const char* name, CUdeviceptr out = 0,
                                    CUdeviceptr in = 0) const {
    return KernelLaunch::elastic(probe_.function(name), {std::ssize(values_), 512, sizeof(float)},
                                 out != 0 ? out : out_.get(), in != 0 ? in : in_.get(),
                                 std::ssize(values_));
  }

  // Returns the output, and clears it on the device for the next run.
  [[nodiscard]] std::vector<float> take() const {
    std::vector<float> values = download<float>(out_, values_.size(), probe_.stream());
    INFILL_CU(cuMemsetD8Async, out_.get(), 0, bytes(), probe_.stream());
    INFILL_CU(cuStreamSynchronize, probe_.stream());
    return values;
  }

  [[nodiscard]] const std::vector<float>& input() const { return values_; }
  [[nodiscard]] std::vector<float> reversed() const { return {values_.rbegin(), values_.rend()}; }

 private:
  const probes::ProbeContext& probe_;
  std::vector<float> values_;
  OwnedMemory in_;
  OwnedMemory out_;
};

TEST_F(Gpu, ElasticKernelsGiveOneResultAtAnyGeometry) {
  const Reversal reversal(*probe);
  for (const char* name : {"infill_reverse_items", "infill_reverse_tiles"}) {
    for (const auto& [blocks, threads] : {std::pair(7U, 1024U), {500U, 96U}, {1'000'000U, 32U}}) {
      launch_kernel(reversal.kernel(name), {{blocks}, {threads}, Bytes{4} * threads},
                    probe->stream());
      EXPECT_TRUE(reversal.take() == reversal.reversed()) << name << blocks;
    }
  }
}

TEST_F(Gpu, AnElasticKernelShrinksBesideAnotherAndMatchesItsRunAlone) {
  const Reversal reversal(*probe);
  const Reversal others_reversal(*probe);
  const KernelLaunch kernel = reversal.kernel("infill_reverse_tiles");
  // The spins keep the other tenant busy, and so keep up its claim to a part of each SM.
  std::vector others_work(50, probe->spin_kernel(1ms));
  others_work[0] = others_reversal.kernel("infill_reverse_tiles");
  Scheduler scheduler;
  Tenant batch = scheduler.add_tenant();
  Tenant other = scheduler.add_tenant();
  batch.submit(kernel).wait();
  const std::vector<float> alone = reversal.take();
  other.submit(others_work).wait();
  // The test driver's kernels take no time, so the two requests may need a few rounds to overlap.
  for (int round = 0; round < 200 && batch.stats().lane.shrunk_segments == 0; ++round) {
    const Ticket resident = other.submit(others_work);
    batch.submit(kernel).wait();
    resident.wait();
    ASSERT_TRUE(reversal.take() == alone);
    if (!driver().is_test_driver) break;
  }
  EXPECT_EQ(batch.stats().lane.shrunk_segments, 1);
}

TEST_F(Gpu, GreenLanesKeepApartAndMatchARunAlone) {
  EXPECT_NO_THROW(std::ignore = probes::prove_kernel_lanes(0));
}

TEST_F(Gpu, GreenLanesKeepATenantsOrder) {
  // Each kernel of this workload depends on the one before.
  const Workload workload(probes::ProbeContext::workload("heat"));
  Scheduler scheduler({.policy = "streams", .green_lanes = GreenLanes::all});
  Tenant tenant = scheduler.add_tenant({.sms = 8});
  bool is_cooperative = false;
  for (const KernelLaunch& original : workload.kernels()) {
    Geometry geometry = original.geometry();
    geometry.cooperative = std::exchange(is_cooperative, !is_cooperative);
    KernelLaunch kernel(original.function(), geometry);
    original.for_each_argument([&](auto argument) { kernel.add_argument(argument); });
    tenant.submit(kernel);
  }
  tenant.leave().wait();
  EXPECT_EQ(workload.wrong_values(), 0);
  EXPECT_EQ(2 * tenant.stats().lane.narrow_segments, workload.kernels().size());
}

TEST_F(Gpu, TenantMemoryServesAClosureAndACapture) {
  const Reversal reversal(*probe);
  Scheduler scheduler;
  Tenant tenant = scheduler.add_tenant({.memory = static_cast<Bytes>(reversal.bytes())});
  const Memory memory = tenant.memory();
  const Closure there_and_back = [&](Stream stream) {
    const DeviceBuffer scratch(memory, reversal.bytes(), stream);
    const auto middle = std::bit_cast<CUdeviceptr>(scratch.data());
    launch_kernel(reversal.kernel("infill_reverse_items", middle), {{256}, {256}}, stream);
    launch_kernel(reversal.kernel("infill_reverse_items", 0, middle), {{256}, {256}}, stream);
  };
  tenant.submit(there_and_back).wait();
  EXPECT_TRUE(reversal.take() == reversal.input());
  EXPECT_EQ(memory.usage().used, 0);
  {
    const auto graph = probes::capture(probe->stream(), [&] { there_and_back(probe->stream()); });
    EXPECT_THROW(tenant.submit(there_and_back).wait(), QuotaError);
    INFILL_CU(cuGraphLaunch, graph.get(), probe->stream());
    EXPECT_TRUE(reversal.take() == reversal.input());
  }
  // The driver releases a graph's user objects asynchronously.
  for (int i = 0; i < 5000 && memory.usage().used > 0; ++i) std::this_thread::sleep_for(1ms);
  EXPECT_EQ(memory.usage().used, 0);
}

TEST_F(Gpu, ATenantIsUndisturbedByOthersJoiningCancellingAndLeaving) {
  const Workload steady(probes::ProbeContext::workload("heat"));
  const Workload visiting(probes::ProbeContext::workload("quadratic"));
  Scheduler scheduler;
  Tenant web = scheduler.add_tenant({.p99 = 1s, .queue = 4});
  std::atomic<int> callbacks = 0;
  auto serving = std::async(std::launch::async, [&] {
    for (int i = 0; i < 100; ++i) steady.submit(web).then([&](auto&) { ++callbacks; });
  });
  for (int visit = 0; visit < 10; ++visit) {
    Tenant guest = scheduler.add_tenant({.weight = 1.0 + visit, .group = Group{"guests"}});
    visiting.clear_output();
    visiting.submit(guest).wait();
    for (int i = 0; i < 5; ++i) visiting.submit(guest);
    visiting.submit(guest).cancel();
    guest.leave(visit % 2 == 0 ? Pending::cancel : Pending::drain).wait();
    EXPECT_EQ(visiting.wrong_values(), 0);
  }
  serving.get();
  EXPECT_TRUE(scheduler.shutdown(Pending::drain, 30s));
  EXPECT_EQ(steady.wrong_values(), 0);
  EXPECT_EQ(callbacks, 100);
  EXPECT_EQ(web.stats().requests.completed, 100);
  const Snapshot snapshot = scheduler.snapshot();
  EXPECT_NEAR((snapshot.idle_time + snapshot.departed_time) / snapshot.uptime, 1, 1e-6);
}

TEST_F(Gpu, LearnedTimesAndStuckRequestsFollowTheClock) {
  if (driver().is_test_driver) GTEST_SKIP() << "Its kernels take no time.";
  Scheduler scheduler({.stuck_after = 20ms});
  Tenant tenant = scheduler.add_tenant();
  const KernelLaunch kernel = probe->spin_kernel(1ms);
  for (int run = 0; run < 10; ++run) tenant.submit(kernel).wait();
  const Duration alone =
      time_back_to_back(probe->stream(), [&] { launch_kernel(kernel, probe->stream()); });
  EXPECT_NEAR(Micros(tenant.expected_time(kernel).value_or(0s)) / alone, 1, 0.25);

  const Ticket slow = tenant.submit(probe->spin_kernel(1s));
  EXPECT_FALSE(slow.wait_for(200ms));
  EXPECT_EQ(scheduler.health().state, Health::State::stuck);
  slow.wait();
  EXPECT_EQ(scheduler.health().state, Health::State::good);
}

TEST_F(Gpu, TheCApiMatchesARunAlone) {
  const Workload workload(probes::ProbeContext::workload("triad"));
  infill_scheduler* scheduler = nullptr;
  infill_tenant* tenant = nullptr;
  ASSERT_EQ(infill_scheduler_create(nullptr, &scheduler), INFILL_OK);
  EXPECT_EQ(infill_tenant_add(scheduler, nullptr, &tenant), INFILL_OK);
  for (const KernelLaunch& launch : workload.kernels()) {
    std::vector<infill_argument> arguments;
    launch.for_each_argument(
        [&](auto bytes) { arguments.push_back({bytes.data(), bytes.size()}); });
    const infill_kernel kernel{
        sizeof kernel,    launch.function(),          arguments.data(),
        arguments.size(), {launch.geometry().grid.x}, {launch.geometry().block.x}};
    EXPECT_EQ(infill_submit_kernels(tenant, &kernel, 1, nullptr), INFILL_OK) << infill_last_error();
  }
  infill_tenant_release(tenant);
  infill_scheduler_release(scheduler);
  EXPECT_EQ(workload.wrong_values(), 0);
}

// This test kills the context, so it needs a process of its own, and runs only when named.
TEST_F(Gpu, DISABLED_AnIllegalAddressFailsEveryRequestAndTurnsHealthBad) {
  Scheduler scheduler({.policy = "serial"});
  Tenant culprit = scheduler.add_tenant();
  Tenant bystander = scheduler.add_tenant();
  const KernelLaunch spin = probe->spin_kernel(100ms);
  bystander.prepare(spin);
  const Ticket wild =
      culprit.submit({spin, KernelLaunch(spin.function(), spin.geometry(), CUdeviceptr{8}, 0LL)});
  EXPECT_THROW(bystander.submit(spin).wait(), CudaError);
  EXPECT_THROW(wild.wait(), CudaError);
  EXPECT_THROW(bystander.submit(spin), CudaError);
  EXPECT_EQ(scheduler.health().state, Health::State::bad);
  EXPECT_TRUE(scheduler.shutdown(Pending::drain, 10s));
}

}  // namespace
}  // namespace infill::test
