// Tests what the infill policy learns as it runs, both in its parts and on the model.

#include <random>

#include <gmock/gmock.h>

#include "packer/infill/split_trial.hpp"
#include "packer/infill/targets.hpp"
#include "test/support/predictions.hpp"

namespace infill::test {
namespace {

const std::vector two_tenants(2, TenantView{.present = true});

TEST(Flights, LearnTheRoundTripAndTheSensitivityFromCompletions) {
  Flights flights(true);
  flights.set_tenants(two_tenants);
  // Tenant 0 takes 4 times as long beside tenant 1, and the host sees each end 60 us late.
  Micros now{};
  for (int round = 0; round < 400; ++round) {
    const Micros time = (100 + (50 * (round % 5))) * 1us;
    const bool is_crowded = round % 2 == 1;
    if (is_crowded) flights.launch(1, {.crowding = 1}, now);
    flights.launch(0, {time, time, 0.5}, now);
    now += is_crowded ? 4 * time : time;
    if (is_crowded) flights.finish(1, now);
    flights.finish(0, now += 60us);
  }
  EXPECT_NEAR(flights.round_trip().count(), 60, 0.1);
  EXPECT_NEAR(flights.sensitivity(0), 3, 0.05);
  flights.launch(1, {.crowding = 1}, now);
  flights.launch(0, {400us, 400us, 0.5}, now);
  EXPECT_NEAR(flights.done(0, now + 800us).count(), 200, 5);
  EXPECT_TRUE(flights.runs_unknown_work(1));
}

// Gives `spare` 4,000 Poisson requests of 300 us, at 1,000 a second. Returns their p99 alone.
Micros arrive_at_random(SpareTime& spare) {
  std::mt19937 random(1);
  std::vector<Micros> latencies;
  latencies.reserve(4000);
  for (Micros now{}; latencies.size() < 4000;) {
    const Micros gap(std::exponential_distribution(1e-3)(random));
    latencies.push_back(
        std::max(Micros{}, (latencies.empty() ? Micros{} : latencies.back()) - gap) + 300us);
    spare.arrive(300us, {}, now += gap);
  }
  std::ranges::sort(latencies);
  return latencies[3960];
}

TEST(SpareTime, IsALittleUnderTheTargetLessTheP99Alone) {
  for (const Micros target : {1500us, 5000us}) {
    SpareTime spare(target);
    const Micros exact = target - arrive_at_random(spare);
    EXPECT_LT(spare.margins().spare, exact);
    EXPECT_GT(spare.margins().spare, exact - 130us);
    EXPECT_NEAR(spare.margins().load, 0.3, 0.08);
    EXPECT_EQ(spare.next_arrival(), std::nullopt);
  }
}

TEST(SpareTime, VanishesOnceOnePercentOfTheRequestsHaveMissed) {
  SpareTime spare(5ms);
  arrive_at_random(spare);
  const Micros before = spare.margins().spare;
  for (int miss = 0; miss < 15; ++miss) spare.complete(6ms, false);
  EXPECT_NEAR(spare.margins().spare / before, 1, 0.01);
  for (int miss = 15; miss < 42; ++miss) spare.complete(6ms, false);
  EXPECT_EQ(spare.margins().spare, 0us);
  EXPECT_TRUE(spare.margins().admits_long_steps);  // No long step had a part in those misses.
  for (int miss = 0; miss < 25; ++miss) spare.complete(6ms, true);
  EXPECT_FALSE(spare.margins().admits_long_steps);
}

// Two tenants run at half speed on shared SMs, and at `speed` on split ones. Returns the part of
// the next 4 seconds for which the trial has them split.
double part_split(SplitTrial& trial, Flights& flights, Micros& now, double speed) {
  FairShares shares;
  shares.set_tenants(two_tenants);
  int split = 0;
  for (int tick = 0; tick < 4000; ++tick) {
    split += trial.is_split() ? 1 : 0;
    for (const TenantId id : {0U, 1U}) {
      shares.set_busy(id, true);
      flights.launch(id, {(trial.is_split() ? speed : 0.5) * 1ms, 1ms, 1}, now);
      flights.finish(id, now + 1ms);
    }
    trial.advance(1ms, now += 1ms, shares, flights);
  }
  return split / 4000.0;
}

TEST(SplitTrial, KeepsWhatMeasuresBetterAndNoticesAChange) {
  SplitTrial trial;
  trial.restart(2);
  Flights flights(false);
  flights.set_tenants(two_tenants);
  Micros now{};
  EXPECT_LT(part_split(trial, flights, now, 0.4), 0.02);
  part_split(trial, flights, now, 0.6);
  EXPECT_GT(part_split(trial, flights, now, 0.6), 0.97);
}

TEST(SplitTrial, JudgesWorkThatComesInSpurtsByItsMeanSpeed) {
  SplitTrial trial;
  trial.restart(2);
  Flights flights(false);
  flights.set_tenants(two_tenants);
  FairShares shares;
  shares.set_tenants(two_tenants);
  // On split SMs both tenants have a steady speed of 0.4. On shared ones they take long turns.
  int split = 0;
  for (unsigned tick = 0; tick < 40'000; ++tick) {
    split += trial.is_split() ? 1 : 0;
    const Micros now = tick * 1ms;
    for (const TenantId id : {0U, 1U}) {
      shares.set_busy(id, true);
      const double turn = (tick / 7) % 2 == id ? 0.99 : 0.01;
      flights.launch(id, {(trial.is_split() ? 0.4 : turn) * 1ms, 1ms, 1}, now);
      flights.finish(id, now + 1ms);
    }
    trial.advance(1ms, now + 1ms, shares, flights);
  }
  EXPECT_LT(split, 4000);
}

TEST(Targets, ALongCopyDoesNotAnswerForTheKernelsBesideIt) {
  std::vector tenants(3, TenantView{.present = true});
  tenants[0].config.target = 10ms;
  Flights flights(false);
  flights.set_tenants(tenants);
  Targets targets(flights, true);
  targets.set_tenants(tenants);
  targets.update(0, {}, false);
  flights.launch(1, {200us, 200us, 1}, {});
  EXPECT_TRUE(targets.next_can_bear(2, {10ms, 10ms, 0.05}, {}, 10ms));
  EXPECT_FALSE(targets.next_can_bear(2, {10ms, 10ms, 1}, {}, 10ms));
}

TEST(Targets, DivideTheDelayThatARequestCanBearAmongThoseWhoShare) {
  std::vector tenants = two_tenants;
  tenants[0].config.target = 10ms;
  tenants[0].backlog = {1ms, 1ms};
  Flights flights(false);
  flights.set_tenants(tenants);
  Targets targets(flights, true);
  targets.set_tenants(tenants);
  targets.update(0, tenants[0].backlog, true);
  targets.survey(tenants, 200us, {});
  EXPECT_TRUE(targets.busy_can_bear(1, {4ms, 4ms, 0.05}, 1));
  EXPECT_FALSE(targets.busy_can_bear(1, {4ms, 4ms, 0.05}, 2));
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

TEST(InfillOnTheModel, ServesATenantAgainOnceItsOverloadHasPassed) {
  // For 0.1 s the requests come at twice the rate that the card can take, and then slowly for 2.9
  // s.
  TenantSpec spec = service(0, Duration(2ms));
  std::vector<double> gaps(666, 150e-6);
  gaps.resize(666 + 2900, 1e-3);
  spec.arrivals = {3566 / 3.0, Arrivals::Pattern::recorded,
                   std::make_shared<Traffic>(Traffic::of_gaps(gaps))};
  const PolicyReport policy = predict({spec, filler()}, 3s, {"infill"}).policies[0];
  for (const TenantRun::Request& request : policy.tenants[0].runs[0].requests) {
    if (request.arrival > 1500ms) {
      ASSERT_LT(request.finished - request.arrival, 2ms);
    }
  }
  // Batch work goes on while the backlog lasts.
  EXPECT_THAT(
      policy.tenants[1].runs[0].requests,
      testing::Contains(testing::Field(&TenantRun::Request::finished,
                                       testing::AllOf(testing::Gt(70ms), testing::Lt(100ms)))));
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
