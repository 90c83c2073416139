#include "fleet/logs/smi/rounds.hpp"

#include <random>
#include <vector>

#include <gtest/gtest.h>

namespace infill::fleet {
namespace {

// Checks 40 rounds, with rows up to `most_apart` apart and one outage. The log starts at row
// `first`.
void check_rounds(std::size_t gpus, Time interval, Time most_apart, std::size_t first,
                  std::mt19937& random) {
  std::vector<Time> times;
  for (Time round = 0; round < 40; ++round) {
    Time time = (round + (round > 20 ? 500 : 0)) * interval;
    for (std::size_t gpu = 0; gpu < gpus; ++gpu)
      times.push_back(time += std::uniform_int_distribution<Time>(0, most_apart)(random));
  }
  Rounds rounds{std::span(times).subspan(first)};
  ASSERT_EQ(rounds.gpus(), gpus) << interval;
  for (std::size_t row = first; row < times.size(); ++row)
    ASSERT_EQ(rounds.gpu_at(times[row]), row % gpus) << interval;
}

TEST(FleetRounds, FindsEachRowsGpu) {
  for (unsigned seed = 0; seed < 5; ++seed) {
    std::mt19937 random(seed);
    for (const std::size_t gpus : {1U, 2U, 3U, 8U, 16U}) {
      for (const Time interval : {Time{100}, one_second, one_minute})
        check_rounds(gpus, interval, std::min<Time>(interval / 40, 300), seed % gpus, random);
    }
  }
}

TEST(FleetRounds, AFewRowsMomentsApartAreOneRound) {
  EXPECT_EQ(Rounds(std::vector<Time>{0, 2, 4, 7}).gpus(), 4);
  EXPECT_EQ(Rounds(std::vector<Time>{0, 100, 200, 300}).gpus(), 1);
}

}  // namespace
}  // namespace infill::fleet
