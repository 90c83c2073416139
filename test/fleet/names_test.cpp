#include <gtest/gtest.h>

#include "fleet/logs/exporters/pods.hpp"
#include "fleet/logs/file_names.hpp"

namespace infill::fleet {
namespace {

TEST(FleetNames, APodLosesTheSuffixOfItsController) {
  for (const char* pod :
       {"my-app-7d9f8b6c5-x7k2p", "my-app-5f6d7c8b9a-abcde", "my-app-x7k2p",
        "my-app-29012345-x7k2p", "my-app-3-x7k2p", "my-app-0", "my-app-worker-12", "my-app"}) {
    EXPECT_EQ(workload_of(pod), "my-app") << pod;
  }
}

TEST(FleetNames, APodThatSomeoneNamedKeepsItsName) {
  for (const char* pod : {"jupyter-alice", "jupyter-jsmth", "jupyter-1042", "llama-70b",
                          "bert-training-large", "run-24567", "-0"})
    EXPECT_EQ(workload_of(pod), pod);
}

TEST(FleetNames, JupyterHubsNumberedUsersAreNoStatefulSet) {
  const auto workload = [](const char* container) {
    return owner_of({{"pod", "jupyter-student-1"}, {"container", container}}, "", true).workload;
  };
  EXPECT_EQ(workload("notebook"), "jupyter-student-1");
  EXPECT_EQ(workload("jupyter-student"), "jupyter-student");
}

TEST(FleetNames, TheExportersPodIsNoOwner) {
  for (const Labels& labels :
       {Labels{{"pod", "nvidia-dcgm-exporter-x7k2p"}},
        Labels{{"pod", "metrics-x7k2p"}, {"container", "exporter"}, {"instance", "a:9400"}},
        Labels{{"pod", "metrics-x7k2p"}, {"service", "metrics"}, {"instance", "a:9400"}}}) {
    EXPECT_TRUE(owner_of(labels, "", true).is_nobody());
  }
  EXPECT_EQ(owner_of({{"pod", "pdf"}, {"container", "exporter"}}, "", true).name, "pdf");
  EXPECT_TRUE(owner_of({{"pod", "any"}}, "", false).is_nobody());
}

bool are_one_machine(const char* first, const char* second) {
  FileNames names;
  names.expect(std::vector<std::string>{first, second});
  return names.of_machine(first) == names.of_machine(second);
}

TEST(FleetNames, RotatedLogsAreOfOneMachine) {
  EXPECT_TRUE(are_one_machine("gpu.log", "gpu.log.12.gz"));
  EXPECT_TRUE(are_one_machine("gpu.log", "gpu.log-20260701"));
  EXPECT_TRUE(are_one_machine("2026-07-01/n1.csv", "2026-07-02/n1.csv"));
  EXPECT_TRUE(are_one_machine("2026/06/30/n1.csv", "2026/07/01/n1.csv"));
  EXPECT_TRUE(are_one_machine("n1_2026-07-01T08-00-00.txt", "n1_2026-07-01T08-01-00.txt"));
  EXPECT_TRUE(are_one_machine("day1.csv", "day2.csv"));
  EXPECT_TRUE(are_one_machine("n1/dmon.log", "n1/pmon.log"));
}

TEST(FleetNames, OtherLogsAreOfOtherMachines) {
  EXPECT_FALSE(are_one_machine("n1-2026-07-01.csv", "n2-2026-07-02.csv"));
  EXPECT_FALSE(are_one_machine("2026-07-01-n1.csv", "2026-07-01-n2.csv"));
  EXPECT_FALSE(are_one_machine("2026-07-01-01.csv", "2026-07-01-02.csv"));
  EXPECT_FALSE(are_one_machine("a/gpu.log", "b/gpu.log"));
  EXPECT_FALSE(are_one_machine("10.0.0.1", "10.0.0.2"));
}

}  // namespace
}  // namespace infill::fleet
