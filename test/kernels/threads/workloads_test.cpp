// These tests run the built-in kernels on CPU threads with `DeviceBlock`, the code that a card
// runs, and not with `HostBlock`.

#include <gtest/gtest.h>

#include "kernels/check/problem.hpp"
#include "test/kernels/threads/grid.hpp"

#define __shared__ static
#include "kernels/workloads/workloads.cu"

namespace infill::test {
namespace {

// A kernel that is added to `ElasticKernel` must be listed here, or this file does not compile.
constexpr std::tuple entry_points(&infill_saxpy, &infill_stencil, &infill_black_scholes,
                                  &infill_matmul, &infill_histogram, &infill_spmv, &infill_nbody,
                                  &infill_clear, &infill_relu);

// Launches the kernel as two ranges.
void launch_elastic(const Grid& grid, const ElasticKernel& any) {
  std::visit(
      [&]<class Kernel>(const Kernel& kernel) {
        const auto entry_point = std::get<void (*)(Kernel, ItemRange)>(entry_points);
        const int cut = kernel.items() / 3;
        launch(grid, [&] { entry_point(kernel, {0, cut}); });
        launch(grid, [&] { entry_point(kernel, {cut, kernel.items()}); });
      },
      any);
}

void run_elastic(const Builtin& builtin, const Problem& problem, const Grid& grid, Words& out) {
  std::vector<const void*> inputs;
  inputs.reserve(problem.inputs.size());
  for (const Words& input : problem.inputs) inputs.push_back(input.data());
  for (const ElasticKernel& kernel : elastic_request(builtin, out.data(), inputs)) {
    launch_elastic(grid, kernel);
  }
}

// Each launch of `heat` reads what the one before wrote. The others' launches each take a slice.
void run_plain(const Builtin& builtin, Problem& problem, const Grid& grid, Words& out) {
  for (int i = 0; i < builtin.launches; ++i) {
    const auto slice = [&](Words& words) {
      return reinterpret_cast<float4*>(
          &words[static_cast<std::size_t>(i) * builtin.values_per_launch()]);
    };
    Words& in = problem.inputs[0];
    if (builtin.kind == Builtin::Kind::triad) {
      launch(grid, [&] { infill_triad(slice(out), slice(in), slice(problem.inputs[1])); });
    } else if (builtin.kind == Builtin::Kind::quadratic) {
      launch(grid, [&] { infill_quadratic(slice(out), slice(in), builtin.steps); });
    } else {
      launch(grid, [&] {
        infill_heat(reinterpret_cast<float*>(out.data()), reinterpret_cast<float*>(in.data()),
                    builtin.steps);
      });
      in = out;
    }
  }
}

// A plain kernel takes only the missing barrier from `grid`, since its geometry is fixed.
std::size_t wrong_values(const Builtin& builtin, const Grid& grid) {
  Problem problem = make_problem(builtin);
  Words out(problem.answer.words.size(), ~0U);
  if (builtin.is_elastic()) {
    run_elastic(builtin, problem, grid, out);
  } else {
    run_plain(builtin, problem,
              {static_cast<unsigned>(builtin.size), block_threads, grid.missing_barrier}, out);
  }
  return problem.answer.count_wrong(out);
}

TEST(WorkloadsOnThreads, MatchTheReference) {
  int kinds = 0;
  for (const Builtin& builtin : builtins) {
    if (!builtin.name.ends_with("-tiny") || !(builtin.is_plain() || builtin.is_elastic())) continue;
    ++kinds;
    EXPECT_EQ(wrong_values(builtin, {2, 32}), 0) << builtin.name;
    if (builtin.is_plain()) continue;
    EXPECT_EQ(wrong_values(builtin, {3, 96}), 0) << builtin.name;
  }
  EXPECT_EQ(kinds, 10);
}

TEST(WorkloadsOnThreads, ReluClearsWhatIsNegative) {
  std::vector<float> values(100, -1);
  values.back() = 2;
  launch_elastic({2, 32}, Relu{values.data(), 100});
  EXPECT_EQ(std::ranges::count(values, 0.0F), 99);
  EXPECT_EQ(values.back(), 2);
}

TEST(WorkloadsOnThreadsDeathTest, AMissingBarrierIsReportedAsARace) {
  if (!finds_races) GTEST_SKIP() << "it needs ThreadSanitizer";
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  // The second barrier of `matmul` and `nbody` only keeps a tile until every thread has read it.
  for (const auto& [name, barrier] :
       {std::pair("heat-tiny", 0), {"histogram-tiny", 1}, {"matmul-tiny", 1}, {"nbody-tiny", 1}}) {
    Builtin builtin = find_builtin(name);
    // At this size, a block reuses its tiles.
    if (builtin.kind == Builtin::Kind::matmul) builtin.size = 64;
    EXPECT_DEATH(std::ignore = wrong_values(builtin, {2, 32, barrier}), "data race") << name;
  }
}

}  // namespace
}  // namespace infill::test
