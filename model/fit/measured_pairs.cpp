#include "model/fit/measured_pairs.hpp"

#include <algorithm>

#include "model/chip/chip.hpp"
#include "profiler/cards/gpu_table.hpp"
#include "profiler/scaling/scaling_model.hpp"

namespace infill {
namespace {

using Millis = std::chrono::duration<double, std::milli>;

struct Microbenchmark {
  const char* name;
  std::uint32_t blocks;
  std::uint32_t threads;
  double dram, l2, l1, issue, fma, fp64;  // The kernel's counters alone, in % of peak.

  [[nodiscard]] Microbenchmark reshaped(std::uint32_t new_blocks, std::uint32_t new_threads,
                                        double speed = 1) const {
    return {name, new_blocks, new_threads, dram * speed, l2 * speed, l1, issue, fma, fp64};
  }
};

constexpr auto benchmarks = std::to_array<Microbenchmark>({
    {"sleep", 170, 768, 0, 0, 0, 0.6, 0, 0},
    {"dram", 170, 512, 69.0, 27.3, 13.9, 3.2, 0.4, 0},
    {"l2", 170, 512, 0.1, 76.3, 39.6, 12.2, 1.3, 0},
    {"l1", 170, 64, 0, 46.1, 23.6, 5.3, 1.5, 0},
    {"fma", 170, 128, 0, 0, 0, 82.7, 79.0, 0},
    {"fp64", 170, 128, 0, 0, 0, 7.7, 0, 99.5},
});

// The measured slowdown of each benchmark (row) beside each benchmark (column).
constexpr std::array<std::array<double, benchmarks.size()>, benchmarks.size()> slowdowns = {{
    {1.00, 1.00, 1.00, 1.00, 1.00, 1.00},
    {1.00, 1.98, 1.07, 1.01, 1.01, 1.00},
    {0.98, 1.40, 2.01, 1.28, 1.59, 1.25},
    {0.92, 0.92, 0.91, 2.50, 1.87, 0.95},
    {0.91, 0.91, 1.57, 0.97, 1.60, 0.93},
    {0.91, 0.91, 0.91, 0.98, 2.28, 1.80},
}};

const GpuSpec& rtx5090() {
  static const GpuSpec gpu = find_gpu("rtx5090");
  return gpu;
}

// Says what the model is told of the kernels.
enum class Knowledge : std::uint8_t { counters, no_counters, no_counters_and_they_wait };

struct TimedKernel {
  Microbenchmark benchmark;
  double alone_ms = 0;
};

// Derives the kernel's timing through the same code that a prediction uses.
BlockTiming timing_of(const TimedKernel& timed, const ContentionConstants& constants,
                      Knowledge knowledge) {
  const Microbenchmark& benchmark = timed.benchmark;
  const double sm = std::max({benchmark.issue, benchmark.fma, benchmark.fp64}) *
                    std::min(1.0, benchmark.blocks / 170.0);
  KernelProfile kernel{
      .name = benchmark.name,
      .footprint = {{benchmark.blocks}, {benchmark.threads}, 32},
      .launches = 1,
      .total = std::chrono::round<Duration>(Millis(timed.alone_ms)),
      .counters = {benchmark.dram / 100, sm / 100, benchmark.l2 / 100, benchmark.l1 / 100,
                   benchmark.issue / 100, benchmark.fma / 100, benchmark.fp64 / 100}};
  if (knowledge != Knowledge::counters) kernel.counters = {};
  predict_scaling(kernel, rtx5090());
  const BlockTiming timing = block_timing(kernel, rtx5090(), constants);
  return knowledge == Knowledge::no_counters_and_they_wait ? only_waiting(timing) : timing;
}

// Returns the milliseconds at which each kernel ends, if the two start together.
std::array<double, 2> end_times(const std::array<TimedKernel, 2>& pair,
                                const ContentionConstants& constants,
                                Knowledge knowledge = Knowledge::counters) {
  const std::array timings = {timing_of(pair[0], constants, knowledge),
                              timing_of(pair[1], constants, knowledge)};
  Chip chip(rtx5090());
  for (std::size_t i = 0; i < 2; ++i) {
    chip.release({&timings[i], std::chrono::round<Duration>(Millis(pair[i].alone_ms)), 0, i});
  }
  std::array<double, 2> ends{};
  for (std::vector<std::size_t> ended; std::ranges::count(ends, 0) > 0; ended.clear()) {
    const Millis now = chip.run_until(std::chrono::hours(1), ended);
    for (const std::size_t tag : ended) ends[tag] = now.count();
  }
  return ends;
}

std::vector<MeasuredPair> slowdowns_with(const ContentionConstants& constants,
                                         Knowledge knowledge) {
  std::vector<MeasuredPair> comparisons;
  for (std::size_t row = 0; row < benchmarks.size(); ++row) {
    for (std::size_t column = 0; column < benchmarks.size(); ++column) {
      const double time = end_times({{{benchmarks[row], 100}, {benchmarks[column], 10'000}}},
                                    constants, knowledge)[0];
      comparisons.push_back(
          {benchmarks[row].name, benchmarks[column].name, slowdowns[row][column], time / 100});
    }
  }
  return comparisons;
}

}  // namespace

std::vector<MeasuredPair> compare_slowdowns(const ContentionConstants& constants) {
  return slowdowns_with(constants, Knowledge::counters);
}

std::vector<MeasuredPair> compare_without_counters(bool kernels_wait) {
  return slowdowns_with(
      {}, kernels_wait ? Knowledge::no_counters_and_they_wait : Knowledge::no_counters);
}

// These measurements have no counters, so each kernel borrows those of the benchmark of its kind.
// For the copy on half the SMs, the counters are scaled by its measured speed there (1,067 against
// 1,182 GiB/s).
std::vector<MeasuredPair> compare_pairs(const ContentionConstants& constants) {
  const auto& [sleep, dram, l2, l1, fma, fp64] = benchmarks;
  const auto pair = [&](const char* first, const char* second, TimedKernel a, TimedKernel b,
                        double both) {
    return MeasuredPair{first, second, both, std::ranges::max(end_times({a, b}, constants))};
  };
  const auto twice = [&](const char* name, TimedKernel each, double both) {
    return pair(name, "the same", each, each, both);
  };
  return {
      twice("170x768 sleep", {sleep, 102.4}, 102.4),
      twice("340x768 sleep", {sleep.reshaped(340, 768), 102.4}, 204.8),
      twice("170x128 FP64", {fp64, 214.1}, 428.3),
      pair("170x512 copy within L2", "170x128 FP32", {l2, 198.5}, {fma, 202.9}, 280.6),
      // Blocks too large to share an SM keep each copy to its own half.
      twice("DRAM copy on half the SMs", {dram.reshaped(85, 1024, 1067.0 / 1182), 425.5}, 719.0),
      twice("85x1024 copy of 40 MB", {l2.reshaped(85, 1024), 61.0}, 342.8)};
}

}  // namespace infill
