// These tests run the built-in kernels on CPU threads with `DeviceBlock`, the code that a card
// runs, and not with `HostBlock`.

#include <gtest/gtest.h>

#include "test/kernels/host_request.hpp"
#include "test/kernels/threads/grid.hpp"

// The device's header needs the definitions of grid.hpp.
#include "kernels/launch/block.cuh"

namespace infill::test {
namespace {

using RunOnThreads = void (*)(const HostRequest::Launch&, ItemRange, const Grid&);

std::map<std::string, RunOnThreads>& threaded_kernels() {
  static std::map<std::string, RunOnThreads> all;
  return all;
}

template <class Kernel>
bool list_on_threads(const char* name) noexcept {
  threaded_kernels()[name] = [](const HostRequest::Launch& given, ItemRange items,
                                const Grid& grid) {
    static typename Kernel::Shared shared;
    const auto kernel = kernel_in<Kernel>(given);
    launch(grid, [&] { kernel.run(kernels::DeviceBlock{items}, shared); });
  };
  return true;
}

}  // namespace
}  // namespace infill::test

#undef INFILL_FOR_EACH_KERNEL
#define INFILL_FOR_EACH_KERNEL(name, Kernel) \
  const bool name##_is_listed = test::list_on_threads<Kernel>(#name);
#include "kernels/all_workloads.hpp"

namespace infill::test {
namespace {

// An elastic kernel is launched as two ranges. A plain one takes only the missing barrier from
// `grid`, since its geometry is fixed.
void run_on_threads(const HostRequest::Launch& launch, Grid grid) {
  const RunOnThreads run = threaded_kernels().at(launch.name);
  if (!launch.extent)
    return run(launch, launch.items,
               {launch.geometry.grid.x, launch.geometry.block.x, grid.missing_barrier});
  grid.threads = std::min(grid.threads, launch.extent->max_threads);
  run(launch, {0, launch.items.end / 3}, grid);
  run(launch, {launch.items.end / 3, launch.items.end}, grid);
}

std::size_t wrong_values(const kernels::Recipe& recipe, const Grid& grid, int size = 0) {
  HostRequest request(recipe, size);
  return request.answer.count_wrong(request.output_after(
      [&](const HostRequest::Launch& launch) { run_on_threads(launch, grid); }));
}

TEST(WorkloadsOnThreads, MatchTheReference) {
  int kinds = 0;
  for (const kernels::Recipe& recipe : kernels::builtins()) {
    if (recipe.size_name != "tiny" || recipe.outline().form != kernels::Outline::Form::kernels)
      continue;
    ++kinds;
    EXPECT_EQ(wrong_values(recipe, {2, 32}), 0) << recipe.name;
    if (recipe.outline().is_plain()) continue;
    EXPECT_EQ(wrong_values(recipe, {3, 96}), 0) << recipe.name;
  }
  EXPECT_GE(kinds, 14);
}

TEST(WorkloadsOnThreads, ReluClearsWhatIsNegative) {
  std::vector<float> values(100, -1);
  values.back() = 2;
  kernels::NoSharedMemory shared;
  launch({2, 32}, [&] {
    kernels::mlp::Relu{values.data(), 100}.run(kernels::DeviceBlock{{0, 100}}, shared);
  });
  EXPECT_EQ(std::ranges::count(values, 0.0F), 99);
  EXPECT_EQ(values.back(), 2);
}

TEST(WorkloadsOnThreadsDeathTest, AMissingBarrierIsReportedAsARace) {
  if (!finds_races) GTEST_SKIP() << "it needs ThreadSanitizer";
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  // The second barrier of `matmul` and `nbody` only keeps a tile until every thread has read it.
  for (const auto& [name, barrier] : {std::pair("heat-tiny", 0),
                                      {"histogram-tiny", 1},
                                      {"matmul-tiny", 1},
                                      {"nbody-tiny", 1},
                                      {"softmax-tiny", 0}}) {
    const kernels::Recipe& recipe = kernels::find_builtin(name);
    EXPECT_DEATH(std::ignore = wrong_values(recipe, {2, 32, barrier}, size_with_tiles(recipe)),
                 "data race")
        << name;
  }
}

}  // namespace
}  // namespace infill::test
