// Tests what the infill policy learns as it runs, both in its parts and on the model.

#include <random>

#include <gmock/gmock.h>

#include "packer/infill/pace.hpp"
#include "packer/infill/tolerance.hpp"
#include "test/support/predictions.hpp"

namespace infill::test {
namespace {

TEST(Pace, LearnsTrueSpeedAndInterferenceFromCompletions) {
  Pace pace(true);
  pace.set_tenants(std::vector(2, TenantView{.present = true}));
  // Tenant 0 takes 1.2 times its profiled time alone, and 4 times beside tenant 1.
  Duration now{};
  for (int round = 0; round < 400; ++round) {
    const Duration time = (100 + (50 * (round % 5))) * 1us;
    const bool is_crowded = round % 2 == 1;
    if (is_crowded) pace.launch(1, {}, 1, now);
    pace.launch(0, time, 1, now);
    now += is_crowded ? 4 * time : 6 * time / 5;
    pace.finish(0, now);
    if (is_crowded) pace.finish(1, now);
  }
  EXPECT_NEAR(pace.alone(0, 100us).count(), 120, 3);
  pace.launch(1, {}, 1, now);
  pace.launch(0, 400us, 1, now);
  EXPECT_NEAR(pace.done(0, now + 800us).count(), 200, 15);
  EXPECT_TRUE(pace.runs_unknown_work(1));
}

// Returns the tolerated pressure after 5,000 Poisson requests of 300 us, each held up by `delay`.
double pressure_after(Duration target, Micros delay) {
  Tolerance tolerance(target);
  std::mt19937 random(1);
  Duration now{};
  Micros backlog{};
  for (int request = 0; request < 5000; ++request) {
    const auto gap =
        std::chrono::round<Duration>(Micros(std::exponential_distribution(1e-3)(random)));
    backlog = std::max<Micros>(Micros{}, backlog - gap) + 300us;
    tolerance.arrive(now += gap, 300us, backlog + delay);
  }
  EXPECT_EQ(tolerance.clear_by(), std::nullopt);
  return tolerance.pressure();
}

TEST(Tolerance, FollowsWhatTheTargetCanSpare) {
  EXPECT_GT(pressure_after(1100us, 20us), 0.5);
  EXPECT_LT(pressure_after(1100us, 200us), 0.05);
  EXPECT_GT(pressure_after(5ms, 200us), 0.5);
}

TEST(InfillOnTheModel, DoesMoreBatchWorkWithinATargetThanHoldingDoes) {
  const Report report =
      predict({service(1000, TimesAlone{1.15}), filler()}, 500ms, {"infill", "infill:slack=0"});
  EXPECT_TRUE(report.policies[0].targets_met());
  EXPECT_GT(report.policies[0].tenants[1].share, report.policies[1].tenants[1].share + 0.03);
  EXPECT_EQ(report.policies[1].tenants[1].limit.cause, "held back");
}

TEST(InfillOnTheModel, KeepsTheTailUnderWrongProfilesAndDoubleInterference) {
  for (const double error : {-0.2, 0.2}) {
    const TenantReport tenant = study({service(1000, TimesAlone{1.1}), filler()}, 500ms,
                                      {{"infill"}}, {.profile_error = error, .interference = 2})
                                    .policies[0]
                                    .tenants[0];
    EXPECT_LT(Micros(tenant.p99.value_or(1s)) / tenant.alone_p99.value_or(1ns), 1.2) << error;
  }
}

TEST(InfillOnTheModel, EndsBatchWorkBeforePeriodicRequestsArrive) {
  const TenantSpec slow_blocks = tenant_of(profile_of(shape(264, 1024), 150us, 20));
  const Report report =
      predict({service(1000, TimesAlone{1.1}, Arrivals::Pattern::uniform), slow_blocks}, 1s,
              {"xsched:depth=1", "infill"});
  EXPECT_FALSE(report.policies[0].targets_met());
  EXPECT_TRUE(report.policies[1].targets_met());
  EXPECT_GT(report.policies[1].tenants[1].share, 0.55);
}

}  // namespace
}  // namespace infill::test
