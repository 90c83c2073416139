#include <gmock/gmock.h>

#include "test/support/predictions.hpp"

namespace infill::test {
namespace {

TEST(Report, SaturatingTenantsGainNothing) {
  for (const auto& [name, footprint] : {std::pair("sgemm_128x128", shape(2112, 256, 128)),
                                        {"vectorized_elementwise_kernel", shape(50'000, 256)},
                                        {"spin", shape(264, 1024)}}) {
    const std::vector tenants(4, tenant_of(profile_of(footprint, 1ms, 1, {}, name)));
    for (const PolicyReport& policy : predict(tenants, 100ms, {"streams", "infill"}).policies) {
      EXPECT_NEAR(policy.work_rate, 1, 0.06) << name << policy.name;
      EXPECT_EQ(policy.tenants[0].limit.cause, "saturated") << name;
    }
  }
}

TEST(Report, SmallGridsRunSideBySide) {
  const std::vector tenants(4, tenant_of(profile_of(shape(8, 256), 1ms)));
  const Report report = predict(tenants, 100ms, {"serial", "streams", "infill"});
  EXPECT_NEAR(report.policies[0].work_rate, 1, 0.01);
  EXPECT_NEAR(report.policies[0].saved_share.value_or(1), 0, 0.01);
  for (const PolicyReport& policy : std::span(report.policies).subspan(1)) {
    // Each has neighbours on 24 SMs, and needs the threads of one SM.
    const double rate = 4 / (1 + (2 * Conditions().neighbour_cost * 24 / 132));
    EXPECT_NEAR(policy.work_rate, rate, 0.05);
    EXPECT_NEAR(policy.saved_share.value_or(0), 1 - (1 / rate), 0.01);
    EXPECT_NEAR(policy.reclaimed_share.value_or(0), (1 - (1 / rate)) / (1 - (1.0 / 132)), 0.01);
    EXPECT_EQ(policy.tenants[0].limit.cause, "own kernels");
  }
  EXPECT_NEAR(report.gain_over_streams().value_or(0), 1, 0.02);
}

TEST(Report, KeepsTheHostsGapsAndNamesTheGainFromCapture) {
  TenantSpec spec = tenant_of(profile_of(shape(8, 256), 3us, 100, 7us));
  spec.launch = LaunchMode::recorded;
  const TenantReport tenant = predict({spec}, 50ms, {"infill"}).policies[0].tenants[0];
  EXPECT_NEAR(Micros(tenant.p50.value_or(0us)).count(), 1000, 10);
  EXPECT_EQ(tenant.limit.cause, "launch-bound");
  EXPECT_NEAR(tenant.capture_gain.value_or(0), 10.0 / 3, 0.15);
  EXPECT_THAT(tenant.limit.detail, testing::HasSubstr("3.2x"));
}

TEST(Report, LatencyRunsFromTheScheduledArrival) {
  TenantSpec spec = tenant_of(profile_of(shape(8, 256), 150ms));
  spec.arrivals = {.rate = 10, .pattern = Arrivals::Pattern::uniform};
  const PolicyReport policy =
      study({spec}, 10s, {{"serial"}}, {.time_noise = 0, .launcher = Launcher::threads})
          .policies[0];
  const TenantRun& run = policy.tenants[0].runs[0];
  ASSERT_EQ(run.requests.size(), 100);
  EXPECT_NEAR(Micros(run.requests.back().finished - run.requests.back().arrival) / 1ms, 5100, 0.2);
  EXPECT_STREQ(policy.verdict(), "overloaded");
  EXPECT_EQ(policy.tenants[0].limit.cause, "overloaded");
}

TEST(Report, BlamesTheTenantThatTakesTheCardAndNotItsVictims) {
  TenantSpec flood = service(5000, Duration(1ms));
  flood.name = "flood";
  const PolicyReport flooded =
      predict({flood, service(100, Duration(20ms)), filler()}, 300ms, {"xsched"}).policies[0];
  EXPECT_EQ(flooded.tenants[0].limit.cause, "overloaded");
  for (const TenantReport& victim : std::span(flooded.tenants).subspan(1)) {
    EXPECT_EQ(victim.limit.cause, "other tenants");
    EXPECT_THAT(victim.limit.detail, testing::HasSubstr("flood is overloaded"));
  }

  TenantSpec hog = tenant_of(profile_of(shape(8448, 256), 1ms));
  hog.name = "hog";
  const PolicyReport starved = predict({hog, filler()}, 100ms, {"streams"}).policies[0];
  EXPECT_EQ(starved.tenants[1].limit.cause, "other tenants");
  EXPECT_THAT(starved.tenants[1].limit.detail, testing::HasSubstr("hog takes a share of 0.9"));
}

TEST(Report, ATargetWithFewRequestsIsUntestedUnlessItIsPlainlyMissed) {
  const auto verdict = [](double rate, Duration target) -> std::string {
    return predict({service(rate, target, Arrivals::Pattern::uniform)}, 1s, {"streams"})
        .policies[0]
        .verdict();
  };
  EXPECT_EQ(verdict(100, 5ms), "ok");
  EXPECT_EQ(verdict(99, 5ms), "untested");
  EXPECT_EQ(verdict(1e-6, 5ms), "untested");
  EXPECT_EQ(verdict(1e-6, 1us), "targets missed");
  // This target is above the time alone, and below the latency with the scheduler's calls.
  EXPECT_EQ(verdict(5, 305us), "targets missed");
}

TEST(Report, TheChartOfSmUseHasEveryTenantAndAtMostTheWholeCard) {
  const TenantSpec light = tenant_of(profile_of(shape(100, 64), 50us, 10, {}, "sgemm"));
  const Report report =
      predict({service(8, Duration(5ms)), service(11, Duration(5ms)), light, light, light}, 400ms,
              {"streams"});
  std::vector<double> all(report.policies[0].tenants[0].sm_use.size());
  for (const TenantReport& tenant : report.policies[0].tenants) {
    EXPECT_GT(std::ranges::max(tenant.sm_use), 0);
    std::ranges::transform(all, tenant.sm_use, all.begin(), std::plus());
  }
  EXPECT_NEAR(std::ranges::max(all), 1, 1e-9);
}

TEST(Report, UnfinishedRequestsMiss) {
  TenantSpec spec = tenant_of(profile_of(shape(8, 256), 1ms));
  spec.arrivals = {.rate = 10'000};
  spec.p99 = Duration(1h);
  const TenantReport tenant = predict({spec}, 100ms, {"streams"}).policies[0].tenants[0];
  EXPECT_EQ(tenant.p99, std::nullopt);
  EXPECT_EQ(tenant.target_met, false);
}

TEST(Report, ReclaimedShareIsUndefinedWhereLittleIsWasted) {
  const TenantSpec spec = tenant_of(profile_of(shape(13'200, 256), 10ms, 1, {}, "sgemm"));
  EXPECT_EQ(predict({spec}, 50ms, {"streams"}).policies[0].reclaimed_share, std::nullopt);
}

TEST(Report, InfillProtectsATailThatPrioritiesAloneLose) {
  TenantSpec service = tenant_of(profile_of(shape(100, 256, 128, 100 * KiB), 6us, 50));
  service.arrivals = {.rate = 400};
  service.p99 = TimesAlone{1.2};
  const TenantSpec batch = tenant_of(profile_of(shape(264, 1024), 30us, 100));
  const Report report = predict({service, batch}, 300ms, {"priority", "infill"});
  EXPECT_FALSE(report.policies[0].targets_met());
  EXPECT_EQ(report.policies[0].tenants[0].limit.cause, "other tenants");
  EXPECT_TRUE(report.policies[1].targets_met());
  EXPECT_GT(report.policies[1].tenants[1].share, 0.6);
}

TEST(Report, PackingByFootprintUnblocksASmallTenant) {
  const TenantSpec hog = tenant_of(profile_of(shape(132, 128, 32, 150 * KiB), 1ms, 1, {}, "sgemm"));
  const TenantSpec small = tenant_of(profile_of(shape(8, 128), 50us, 4));
  const Report report = predict({hog, hog, small}, 100ms, {"streams", "infill"});
  EXPECT_LT(report.policies[0].tenants[2].share, 0.1);
  EXPECT_GT(report.policies[1].tenants[2].share, 0.4);
  EXPECT_GT(report.policies[1].work_rate, 1.3 * report.policies[0].work_rate);
  EXPECT_GT(report.gain_over_streams().value_or(0), 1.5);
}

TEST(Report, TheBestRivalSavesMostAmongTheBaselinesThatMeetEveryTarget) {
  const auto policy = [](const char* name, double saved, TenantReport tenant) {
    return PolicyReport{.name = name,
                        .choice = PolicyChoice::parse(name),
                        .saved_share = saved,
                        .tenants = {std::move(tenant)}};
  };
  Report report{.policies = {policy("streams", 0.9, {.target_met = false}),
                             policy("serial", 0.8, {.overloaded = true}),
                             policy("infill:slack=0", 0.7, {.target_met = true}),
                             policy("infill", 0.5, {.target_met = true})}};
  EXPECT_EQ(report.best_rival(), nullptr);
  report.policies.push_back(policy("reef", 0.2, {.target_met = true}));
  report.policies.push_back(policy("priority", 0.6, {.target_met = true}));
  report.policies.push_back(policy("orion", 0.3, {.target_met = true}));
  EXPECT_EQ(report.best_rival()->name, "priority");
}

TEST(Report, WeightsDivideTheDevice) {
  std::vector tenants(2, tenant_of(profile_of(shape(10'000, 256), 40us, 10, {}, "sgemm")));
  tenants[1].weight = 3;
  const PolicyReport policy = predict(tenants, 200ms, {"infill"}).policies[0];
  EXPECT_NEAR(policy.tenants[1].share / policy.tenants[0].share, 3, 0.2);
  EXPECT_GT(policy.work_rate, 0.97);
}

}  // namespace
}  // namespace infill::test
