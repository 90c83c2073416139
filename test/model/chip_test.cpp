// The expected placements were measured by Gilman et al. (2020), and the expected orders by Amert
// et al. (RTSS 2017).

#include "model/chip/chip.hpp"

#include <random>

#include <gmock/gmock.h>

#include "kernels/catalog.hpp"
#include "model/fit/measured_pairs.hpp"
#include "profiler/cards/gpu_table.hpp"
#include "profiler/profile/profile_ops.hpp"
#include "test/support/workloads.hpp"

namespace infill::test {
namespace {

using testing::ElementsAre;

GpuSpec card(ComputeCapability capability, int sms) {
  return complete_gpu({.capability = capability, .sms = sms});
}

// Returns the timing of a kernel in which each block spins for the whole of `Kernel::alone`.
BlockTiming spinning(std::uint32_t blocks, std::uint32_t threads, const GpuSpec& gpu) {
  const Footprint footprint = shape(blocks, threads, 16);
  return {blocks, occupancy(footprint, gpu).blocks_per_sm, block_cost(footprint, gpu), 1};
}

// Puts one resident block on every SM, ends the one on SM `freed`, and returns the SMs on which a
// new kernel's blocks then land. SMs are numbered in the order in which they win ties.
std::vector<int> placement(const GpuSpec& gpu, std::uint32_t resident_threads, int freed,
                           std::uint32_t blocks, std::uint32_t threads) {
  SmArray sms(gpu);
  const BlockTiming resident = spinning(1, resident_threads, gpu);
  PerSm<int> placed;
  EXPECT_EQ(sms.place(resident, gpu.sms, {0, gpu.sms}, placed), gpu.sms);
  EXPECT_EQ(placed.begin()->end, gpu.sms);  // Every SM got one block.
  PerSm<int> ended;
  for (int sm = 0; sm < gpu.sms; ++sm) ended.extend(sm + 1, sm == freed ? 1 : 0);
  sms.remove(resident, ended);
  sms.place(spinning(blocks, threads, gpu), blocks, {0, gpu.sms}, placed);
  std::vector<int> ids;
  int sm = 0;
  for (const auto& [end, each] : placed) {
    for (; sm < end; ++sm) ids.insert(ids.end(), static_cast<std::size_t>(each), sm);
  }
  return ids;
}

TEST(Placement, OnPascal) {
  const GpuSpec gpu = card({6, 1}, 5);
  EXPECT_THAT(placement(gpu, 256, 0, 3, 160), ElementsAre(0, 0, 1));
  EXPECT_THAT(placement(gpu, 1024, 0, 3, 32), ElementsAre(0, 0, 1));
  EXPECT_THAT(placement(gpu, 1024, 0, 3, 33), ElementsAre(0, 0, 0));
}

TEST(Placement, OnTuring) {
  const GpuSpec gpu = card({7, 5}, 68);
  const auto ids = [&](std::uint32_t blocks, std::uint32_t threads) {
    std::vector<int> sms = placement(gpu, 512, 67, blocks, threads);
    for (int& sm : sms) sm = sm < 34 ? 2 * sm : (2 * (sm - 34)) + 1;  // Ties go to even ids first.
    return sms;
  };
  EXPECT_EQ(ids(8, 33), std::vector(8, 67));
  EXPECT_THAT(ids(8, 32), ElementsAre(0, 2, 4, 6, 8, 10, 12, 67));
  EXPECT_THAT(ids(9, 33), ElementsAre(0, 67, 67, 67, 67, 67, 67, 67, 67));
}

TEST(Placement, AgreesWithPlacingOneBlockAtATime) {
  const GpuSpec gpu = card({9, 0}, 20);
  std::mt19937 random(3);
  const auto below = [&](int limit) {
    return static_cast<int>(random() % static_cast<unsigned>(limit));
  };
  for (int trial = 0; trial < 200; ++trial) {
    SmArray sms(gpu);
    std::vector free(20, sm_capacity(gpu));
    for (int kernel = 0; kernel < 6; ++kernel) {
      const BlockTiming timing =
          spinning(1U + static_cast<unsigned>(below(60)), 32U << below(6), gpu);
      const int first = below(10);
      const SmSpan lane{first, 1 + below(20 - first)};
      const auto room = [&](const SmResources& sm) {
        return std::min(sm[0] / timing.cost[0], sm[1]);
      };
      std::vector<int> expected(20);
      for (std::int64_t block = 0; block < timing.blocks; ++block) {
        const auto best =
            std::ranges::max_element(free.begin() + first, free.begin() + lane.end(), {}, room);
        if (room(*best) == 0) break;
        (*best)[0] -= timing.cost[0];
        --(*best)[1];
        ++expected[static_cast<std::size_t>(best - free.begin())];
      }
      PerSm<int> placed;
      sms.place(timing, timing.blocks, lane, placed);
      std::vector<int> actual;
      for (const auto& [end, each] : placed) actual.resize(static_cast<std::size_t>(end), each);
      actual.resize(20);
      ASSERT_EQ(actual, expected) << trial;
    }
  }
}

struct Release {
  Duration at;
  std::uint32_t blocks;
  std::uint32_t threads;
  Duration block_time;
  int priority;
  std::size_t context = 0;
  SmSpan lane{};
};

// Releases the kernels on a chip, and returns the time at which each ends.
std::vector<Duration> end_times(const std::vector<Release>& releases,
                                const GpuSpec& gpu = card({6, 2}, 2)) {
  std::vector<BlockTiming> timings;
  timings.reserve(releases.size());
  std::vector<Duration> ends(releases.size());
  Chip chip(gpu);
  const auto run_until = [&](Duration limit) {
    for (Duration now{}; now < limit;) {
      std::vector<std::size_t> ended;
      now = chip.run_until(limit, ended);
      for (const std::size_t tag : ended) ends[tag] = now;
    }
  };
  for (const Release& release : releases) {
    run_until(release.at);
    timings.push_back(spinning(release.blocks, release.threads, gpu));
    chip.release({&timings.back(), release.block_time, release.priority, timings.size() - 1,
                  release.context, release.lane});
  }
  run_until(1min);
  return ends;
}

TEST(Order, HighPriorityOvertakesBetweenWaves) {
  EXPECT_THAT(
      end_times(
          {{0ms, 8, 1024, 500ms, 0}, {200ms, 16, 1024, 500ms, 1}, {500ms, 16, 1024, 500ms, 1}}),
      ElementsAre(5000ms, 2500ms, 4500ms));
  EXPECT_THAT(end_times({{0ms, 8, 1024, 500ms, 0},
                         {200ms, 8, 1024, 500ms, 0},
                         {300ms, 8, 1024, 500ms, 1},
                         {1200ms, 8, 1024, 500ms, 0}}),
              ElementsAre(2000ms, 3000ms, 1500ms, 4000ms));
}

TEST(Order, AKernelThatFitsWaitsBehindOneThatDoesNot) {
  std::vector<Release> releases;
  releases.reserve(9);
  for (int i = 0; i < 7; ++i) releases.push_back({i * 100ms, 1, 512, 1s, 0});
  releases.push_back({650ms, 1, 1024, 500ms, 1});
  releases.push_back({700ms, 1, 512, 1s, 0});
  const std::vector<Duration> ends = end_times(releases);
  EXPECT_EQ(ends[7], 1100ms + 500ms);
  EXPECT_EQ(ends[8], 1100ms + 1s);
}

TEST(Order, EachGreenContextHasItsOwnQueue) {
  const Release large{0ms, 8, 1024, 1s, 0, 1, {0, 1}};
  EXPECT_THAT(end_times({large, {1ms, 1, 32, 1s, 0}}), ElementsAre(4s, 1001ms));
  EXPECT_THAT(end_times({large, {1ms, 1, 32, 1s, 0, 1, {0, 1}}}), ElementsAre(4s, 5s));
}

TEST(Order, AHigherPriorityGetsFirstPickOfALanesSms) {
  EXPECT_THAT(end_times({{0ms, 12, 1024, 1s, 0, 1, {0, 2}}, {1500ms, 4, 1024, 1s, 1}}),
              ElementsAre(4s, 3s));
}

TEST(Order, AtMost128GridsAreResident) {
  const std::vector<Duration> ends =
      end_times(std::vector(129, Release{0ms, 1, 32, 1s, 0}), h100());
  EXPECT_EQ(ends[127], 1s);
  EXPECT_EQ(ends[128], 2s);
}

TEST(Chip, AloneAShrunkKernelFollowsItsSweep) {
  const Profile profile = kernels::builtin_profile("saxpy");
  const KernelProfile& kernel = profile.kernels[0];
  const BlockTiming natural = block_timing(kernel, profile.gpu);
  const std::vector<GeometryPoint> points = kernel.elastic.value_or(GeometryCurve{}).points;
  ASSERT_GT(points.size(), 3);
  for (const auto& [blocks, threads, time] : points) {
    if (threads < 256 || blocks == natural.blocks) continue;
    Footprint launch = kernel.footprint;
    launch.grid = {static_cast<std::uint32_t>(blocks)};
    const BlockTiming timing = shrunk_timing(kernel, natural, launch, 132, profile.gpu);
    EXPECT_NEAR(timing.kernel_time(132), time / kernel.mean(), 1e-3) << blocks;
  }
}

TEST(Chip, AloneAKernelFollowsItsCurveOnAnyLane) {
  for (const Footprint& footprint : {shape(40, 256), shape(600, 128), shape(17'888, 128)}) {
    const KernelProfile kernel = profile_of(footprint, 30us).kernels[0];
    const BlockTiming timing = block_timing(kernel, h100());
    const BlockTiming bystander = spinning(1, 32, h100());
    for (const int sms : {8, 40, 68, 128}) {
      // A bystander turns off the fast path for a lone kernel, so every wave is simulated.
      for (const bool has_bystander : {false, true}) {
        Chip chip(h100(), {.neighbour_cost = 0});
        if (has_bystander) chip.release({&bystander, 1s, 0, 1, 2, {128, 4}});
        chip.release({&timing, 30us, 0, 0, 1, {0, sms}});
        std::vector<std::size_t> ended;
        EXPECT_NEAR(Micros(chip.run_until(1s, ended)).count(), kernel.scaling.at(sms).count(),
                    0.002);
      }
    }
  }
}

// Returns the time until two copies of a kernel have both ended, in units of its time alone.
double time_of_pair(const Footprint& footprint, Counters counters, double interference = 1) {
  Profile profile = profile_of(footprint, 1ms);
  profile.kernels[0].counters = counters;
  predict_curves(profile);
  const BlockTiming timing = block_timing(profile.kernels[0], h100());
  Chip chip(h100(), {.interference = interference});
  chip.release({&timing, 1ms, 0, 0});
  chip.release({&timing, 1ms, 0, 1});
  std::vector<std::size_t> ended;
  Duration now{};
  while (ended.size() < 2) now = chip.run_until(1s, ended);
  return Micros(now) / 1ms;
}

TEST(Interference, KernelsThatFitTogetherGainOnlyWhatTheyDoNotShare) {
  // The four pairs idle on separate SMs, work on separate SMs, share the same pipes, and share
  // DRAM.
  EXPECT_NEAR(time_of_pair(shape(66, 256), {.dram = 0, .sm = 0.005}), 1, 0.01);
  EXPECT_NEAR(time_of_pair(shape(66, 256), {.dram = 0, .sm = 0.5}), 1.095, 0.01);
  EXPECT_NEAR(time_of_pair(shape(132, 256), {.dram = 0, .sm = 0.95}), 1.9, 0.01);
  EXPECT_GT(time_of_pair(shape(132, 256), {.dram = 0.9, .sm = 0.1}), 1.7);
}

TEST(Interference, ANeighbourTakesAwayTheClockThatAPowerBoundCardGainsOnFewerSms) {
  const GpuSpec l4 = find_gpu("l4");
  const Profile profile = retarget(profile_of(shape(20'000, 256), 1ms, 1, {}, "sgemm"), l4);
  const BlockTiming timing = block_timing(profile.kernels[0], l4);
  Chip chip(l4);
  for (const int half : {0, 1}) {
    chip.release({&timing, 10ms, 0, 0, static_cast<std::size_t>(half) + 1, {29 * half, 29}});
  }
  std::vector<std::size_t> ended;
  EXPECT_LT(profile.kernels[0].scaling.at(29) / profile.kernels[0].mean(), 1.5);
  EXPECT_NEAR(Micros(chip.run_until(1s, ended)) / 20ms, 1, 0.03);
}

TEST(Chip, ALanesWaitingBlocksHoldUpThePrimaryContextOnlyIfSoCalibrated) {
  const BlockTiming large = spinning(1280, 1024, h100());
  const BlockTiming tiny = spinning(1, 32, h100());
  const auto end_of_tiny = [&](bool holds, std::size_t context) {
    Chip chip(h100(), {.lanes_hold_primary = holds});
    chip.release({&large, 100us, 0, 0, 1, {0, 64}});
    chip.release({&tiny, 1us, 0, 1, context, {64, 64}});
    std::vector<std::size_t> ended;
    return chip.run_until(1s, ended);
  };
  EXPECT_EQ(end_of_tiny(false, 0), 1us);
  EXPECT_EQ(end_of_tiny(true, 0), 901us);
  EXPECT_EQ(end_of_tiny(true, 2), 1us);
}

TEST(Interference, CanBeDoubled) {
  EXPECT_NEAR(time_of_pair(shape(132, 256), {.dram = 0, .sm = 0.95}, 2), 2.8, 0.02);
}

TEST(Interference, NeverGetsMoreOutOfAMemoryThanItHas) {
  std::vector<double> uses(11, 0.1);
  uses[0] = 1;
  const double delay = queueing_delay(uses);
  double total = 0;
  for (const double use : uses) total += use / (1 + (use * delay));
  EXPECT_NEAR(total, 1, 0.003);
  EXPECT_EQ(queueing_delay(std::array{0.5, 0.5}), 0);
}

TEST(Interference, AgreesWithPairsMeasuredOnAnRtx5090) {
  const auto is_close = [](const MeasuredPair& pair) { return std::abs(pair.error()) <= 0.15; };
  EXPECT_GE(std::ranges::count_if(compare_slowdowns(), is_close), 29);
  EXPECT_GE(std::ranges::count_if(compare_without_counters(false), is_close), 6);
  const std::vector<MeasuredPair> pairs = compare_pairs();
  for (const MeasuredPair& pair : std::span(pairs).first(5))
    EXPECT_TRUE(is_close(pair)) << pair.kernel;
}

}  // namespace
}  // namespace infill::test
