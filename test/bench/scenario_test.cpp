#include <gmock/gmock.h>

#include "base/units.hpp"
#include "bench/scenario/scenario_file.hpp"
#include "profiler/cards/gpu_table.hpp"
#include "profiler/profile/profile_ops.hpp"
#include "test/support/files.hpp"
#include "test/support/workloads.hpp"

namespace infill::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

std::string with_tenant(const std::string& lines) {
  return "[[tenant]]\nname = 'a'\nworkload = 'builtin:heat'\n" + lines;
}

std::string refusal(const std::string& text) {
  return error_of([&] { return parse_scenario(text, "."); });
}

TEST(Scenario, ReadsEveryKey) {
  const Scenario scenario = parse_scenario(R"(
      device = "a100-80gb"
      duration = "1.5s"
      seed = 7
      [[tenant]]
      name = "bert"
      workload = "bert.json.gz"
      launch = "recorded"
      rate = 500
      arrivals = "bursty"
      p99 = "2ms"
      weight = 2.5
      memory = "4Gi"
      copies = 2)",
                                           "traces");
  EXPECT_EQ(scenario.gpu.sms, 108);
  EXPECT_EQ(scenario.duration, 1500ms);
  EXPECT_EQ(scenario.seed, 7);
  ASSERT_EQ(scenario.tenants.size(), 2);
  const TenantSpec& tenant = scenario.tenants[1];
  EXPECT_EQ(tenant.name, "bert-2");
  EXPECT_EQ(tenant.workload, "traces/bert.json.gz");
  EXPECT_EQ(tenant.launch, LaunchMode::recorded);
  EXPECT_EQ(tenant.arrivals.value_or(Arrivals{}).rate, 500);
  EXPECT_EQ(tenant.arrivals.value_or(Arrivals{}).pattern, Arrivals::Pattern::bursty);
  EXPECT_EQ(std::get<Duration>(tenant.p99), 2ms);
  EXPECT_EQ(tenant.weight, 2.5);
  EXPECT_EQ(tenant.memory, 4 * GiB);
}

TEST(Scenario, ErrorsNameTheLineTheKeyAndTheRemedy) {
  EXPECT_THAT(refusal(with_tenant("rat = 5")),
              AllOf(HasSubstr("line 4"), HasSubstr("did you mean \"rate\"")));
  EXPECT_THAT(refusal("[[tenants]]"), HasSubstr("did you mean \"tenant\""));
  EXPECT_THAT(refusal(with_tenant("p99 = 2")),
              AllOf(HasSubstr("line 4: p99"), HasSubstr("\"2ms\"")));
  EXPECT_THAT(refusal(with_tenant("p99 = '2'")), HasSubstr("with its unit"));
  EXPECT_THAT(refusal(with_tenant("p99 = '0x'")), HasSubstr("\"1.1x\""));
  EXPECT_THAT(refusal(with_tenant("rate = nan")), HasSubstr("rate: must be a number"));
  EXPECT_THAT(refusal(with_tenant("copies = 1.5")), HasSubstr("whole number"));
  EXPECT_THAT(refusal(with_tenant("arrivals = 'uniform'")), HasSubstr("needs a rate"));
  EXPECT_THAT(refusal(with_tenant("rate = 1\narrivals = 'poison'")), HasSubstr("\"poisson\"?"));
  EXPECT_THAT(refusal(with_tenant(with_tenant(""))), HasSubstr("two tenants are named"));
  EXPECT_THAT(refusal("[[tenant]]\nname = 'a'"), HasSubstr("no workload"));
  EXPECT_THAT(refusal("\nduration = "), HasSubstr("line 2: it is not valid TOML"));
  EXPECT_THAT(refusal(""), HasSubstr("no tenants"));
}

TEST(Scenario, TakesItsCardFromTheFirstRecording) {
  const TempFolder folder;
  save_profile(retarget(profile_of(shape(8, 128), 1ms), find_gpu("t4")), folder / "p.json");
  const std::string profile = folder / "p.json";
  Scenario scenario = read_scenario(std::vector<std::string>{"builtin:heat", profile, profile});
  load_workloads(scenario);
  EXPECT_EQ(scenario.gpu.name, "Tesla T4");
  EXPECT_EQ(scenario.tenants[0].profile->gpu.sms, 40);
  EXPECT_EQ(scenario.tenants[2].name, "p-2");
}

TEST(Quantity, ReadsKubernetesMemory) {
  EXPECT_EQ(parse_memory("4Gi"), 4'294'967'296);
  EXPECT_EQ(parse_memory("4G"), 4'000'000'000);
  EXPECT_EQ(parse_memory("1.5Gi"), 1'610'612'736);
  EXPECT_EQ(parse_memory("16Gi"), 17'179'869'184);
  for (const std::string bad : {"4GB", "4", "-1", "400m", "8Ei"}) {
    EXPECT_THAT(refusal(with_tenant("memory = '" + bad + "'")),
                AllOf(HasSubstr("memory:"), HasSubstr("\"4Gi\"")));
  }
}

}  // namespace
}  // namespace infill::test
