#include <algorithm>
#include <deque>
#include <future>

#include <infill/recorder.hpp>

#include "test/gpu/gpu_fixture.hpp"

namespace infill::test {
namespace {

TEST_F(Gpu, WorkloadsMatchTheCpu) {
  for (const Recipe& builtin : probes::ProbeContext::all_workloads()) {
    const Workload workload(builtin);
    EXPECT_GT(workload.wrong_values(), 0) << builtin.name;
    workload.launch(probe->stream());
    INFILL_CU(cuStreamSynchronize, probe->stream());
    EXPECT_EQ(workload.wrong_values(), 0) << builtin.name;
  }
}

TEST_F(Gpu, TheSuitesKernelsGiveTheSameBitsAtAnyGeometry) {
  for (const Recipe& builtin : probes::ProbeContext::all_workloads()) {
    if (!builtin.outline().is_elastic() || builtin.size_name.empty()) continue;
    Workload workload(builtin);
    workload.adopt_run_alone();
    for (const Geometry geometry :
         {Geometry{{1}, {256}}, Geometry{{7}, {96}}, Geometry{{500}, {32}}}) {
      workload.clear_output();
      for (const KernelLaunch& kernel : workload.kernels()) {
        const std::uint32_t threads =
            std::min(geometry.block.x, kernel.extent().value_or(Extent{}).max_threads);
        launch_kernel(kernel, {geometry.grid, {threads}}, probe->stream());
      }
      INFILL_CU(cuStreamSynchronize, probe->stream());
      EXPECT_EQ(workload.wrong_values(), 0) << builtin.name << " in blocks of " << geometry.block.x;
    }
  }
}

TEST_F(Gpu, TenantsMatchTheCpuUnderEveryPolicy) {
  const std::vector<Recipe> builtins = probes::ProbeContext::all_workloads();
  const std::deque<Workload> workloads(builtins.begin(), builtins.end());
  for (const char* policy : {"serial", "streams", "priority", "infill"}) {
    Scheduler scheduler({.policy = policy});
    std::vector<std::future<std::size_t>> wrong;
    for (std::size_t i = 0; i < builtins.size(); ++i) {
      TenantOptions options;
      if (i % 2 == 0) options.profile = kernels::builtin_profile(builtins[i].name);
      if (builtins[i].kind == "heat") options.p99 = 1ms;
      wrong.push_back(
          std::async(std::launch::async,
                     [&workload = workloads[i], tenant = scheduler.add_tenant(options)]() mutable {
                       const PrimaryContext context(0);
                       const ContextScope scope(context);
                       workload.clear_output();
                       for (int request = 0; request < 50; ++request) workload.submit(tenant);
                       workload.submit(tenant).wait();
                       return workload.wrong_values();
                     }));
    }
    for (std::size_t i = 0; i < builtins.size(); ++i)
      EXPECT_EQ(wrong[i].get(), 0) << policy << builtins[i].name;
  }
}

TEST_F(Gpu, OccupancyAndProfilesAgreeWithTheDriver) {
  for (const Recipe& builtin : probes::ProbeContext::plain_workloads()) {
    const Workload workload(builtin);
    const KernelLaunch& kernel = workload.kernels().front();
    const Footprint footprint = footprint_of(kernel.function(), kernel.geometry());
    for (const std::uint32_t threads : {32U, 96U, 256U}) {
      Footprint varied = footprint;
      varied.block = {threads};
      int blocks = 0;
      INFILL_CU(cuOccupancyMaxActiveBlocksPerMultiprocessor, &blocks, kernel.function(),
                static_cast<int>(threads), 0);
      EXPECT_EQ(occupancy(varied, probe->gpu()).blocks_per_sm, blocks) << builtin.name << threads;
    }
    const Profile profile = kernels::builtin_profile(builtin.name);
    EXPECT_EQ(footprint.shared_bytes, profile.kernels[0].footprint.shared_bytes) << builtin.name;
    if (probe->gpu().capability == profile.gpu.capability && !driver().is_test_driver) {
      EXPECT_EQ(std::max(footprint.registers, 16), profile.kernels[0].footprint.registers)
          << builtin.name;
    }
  }
}

TEST_F(Gpu, RecorderProfilesAWarmUpAndThenDetaches) {
  const Workload workload(probes::ProbeContext::workload("triad"));
  const KernelLaunch& kernel = workload.kernels().front();
  for (int round = 0; round < 2; ++round) {
    Recorder recorder;
    EXPECT_THROW(Recorder(), Error);  // CUPTI takes one subscriber.
    for (int request = 0; request < 3; ++request) {
      recorder.next_request();
      workload.launch(probe->stream());
    }
    const Profile profile = recorder.stop();
    EXPECT_THROW(recorder.stop(), Error);
    workload.launch(probe->stream());  // The next round must not record this launch.
    INFILL_CU(cuStreamSynchronize, probe->stream());

    EXPECT_TRUE(profile.complete);
    EXPECT_EQ(profile.gpu.sms, probe->gpu().sms);
    EXPECT_EQ(profile.launches(), 3 * std::ssize(workload.kernels()));
    EXPECT_EQ(profile.requests.size(), 3);
    // The scheduler finds a kernel's profile by its footprint and name.
    Footprint expected = footprint_of(kernel.function(), kernel.geometry());
    expected.registers = std::max(expected.registers, 16);
    EXPECT_EQ(profile.kernels.at(0).footprint, expected);
    EXPECT_EQ(profile.kernels.at(0).name, "infill_triad");
  }
  EXPECT_THROW(Recorder().stop(), InputError);
}

TEST_F(Gpu, WrongArgumentsAreRefusedAndATenantCarriesOn) {
  Scheduler scheduler;
  Tenant tenant = scheduler.add_tenant();
  const KernelLaunch spin = probe->spin_kernel(100us);
  EXPECT_THROW(tenant.submit(KernelLaunch(spin.function(), spin.geometry(), 1)), InputError);
  EXPECT_THROW(tenant.submit([](Stream) { throw std::domain_error("mine"); }).wait(),
               std::domain_error);
  EXPECT_NO_THROW(tenant.submit({spin, probe->empty_kernel()}).wait());
}

}  // namespace
}  // namespace infill::test
