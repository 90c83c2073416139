// These tests run the built-in kernels and their references on the CPU.

#include <bit>
#include <cstdlib>
#include <fstream>

#include <gmock/gmock.h>

#include "kernels/check/samples.hpp"
#include "kernels/launch/host_block.hpp"
#include "test/kernels/host_request.hpp"

namespace infill::kernels {
namespace {

using test::HostRequest;
using RunOnHost = void (*)(const HostRequest::Launch&, ItemRange, int, int, bool);

std::map<std::string, RunOnHost>& host_kernels() {
  static std::map<std::string, RunOnHost> all;
  return all;
}

template <class Kernel>
bool list_on_host(const char* name) noexcept {
  host_kernels()[name] = [](const HostRequest::Launch& launch, ItemRange items, int blocks,
                            int threads, bool backwards) {
    run_on_host(test::kernel_in<Kernel>(launch), items, blocks, threads, backwards);
  };
  return true;
}

}  // namespace
}  // namespace infill::kernels

#undef INFILL_FOR_EACH_KERNEL
#define INFILL_FOR_EACH_KERNEL(name, Kernel) \
  const bool name##_is_listed = list_on_host<Kernel>(#name);
#include "kernels/all_workloads.hpp"

namespace infill::kernels {
namespace {

using testing::ElementsAre;
using testing::FloatEq;

Words run_at(HostRequest& request, int blocks, int threads, bool backwards,
             std::int64_t range = 1 << 30) {
  return request.output_after([&](const HostRequest::Launch& launch) {
    const int most = static_cast<int>(launch.extent.value_or(Extent{}).max_threads);
    for (std::int64_t first = 0; first < launch.items.end; first += range) {
      host_kernels().at(launch.name)(launch, {first, std::min(first + range, launch.items.end)},
                                     blocks, std::min(threads, most), backwards);
    }
  });
}

std::vector<Recipe> elastic_workloads(std::string_view size) {
  std::vector<Recipe> found;
  std::ranges::copy_if(builtins(), std::back_inserter(found), [&](const Recipe& recipe) {
    return recipe.size_name == size && recipe.outline().is_elastic();
  });
  EXPECT_GE(found.size(), 11);
  return found;
}

TEST(Suite, AnyGeometryGivesTheSameBitsAndTheyMatchTheReference) {
  for (const Recipe& recipe : elastic_workloads("tiny")) {
    SCOPED_TRACE(recipe.name);
    HostRequest request(recipe, test::size_with_tiles(recipe));
    const Words first = run_at(request, 1, 32, false);
    EXPECT_EQ(request.answer.count_wrong(first), 0);
    for (int threads = 32; threads <= 256; threads += 32) {
      for (const int blocks : {1, 3, 200})
        EXPECT_EQ(run_at(request, blocks, threads, blocks == 3), first)
            << blocks << " x " << threads;
    }
  }
}

TEST(Suite, AnyDivisionIntoRangesGivesTheSameBits) {
  for (const Recipe& recipe : elastic_workloads("tiny")) {
    HostRequest request(recipe, test::size_with_tiles(recipe));
    const Words whole = run_at(request, 3, 96, false);
    for (const int range : {7, 50, 256})
      EXPECT_EQ(run_at(request, 3, 96, false, range), whole)
          << recipe.name << " in ranges of " << range;
  }
}

TEST(Suite, TheSmallSizesMatchTheReferenceToo) {
  for (const Recipe& recipe : elastic_workloads("small")) {
    HostRequest request(recipe);
    EXPECT_EQ(request.answer.count_wrong(run_at(request, 7, 96, true)), 0) << recipe.name;
  }
}

TEST(Reference, MatchesValuesWorkedOutByHand) {
  EXPECT_THAT(triad::reference(std::vector{1.0F, 2.0F}, std::vector{0.5F, -1.0F}),
              ElementsAre(2.5F, -1.0F));
  EXPECT_THAT(quadratic::reference(std::vector{0.0F, 1.0F, 0.0F}, 2),
              ElementsAre(FloatEq(1.71F), FloatEq(-1.09F), FloatEq(1.71F)));
  EXPECT_THAT(scan::reference(std::vector{0U, 1U, 1U}), ElementsAre(0U, 2654435761U, 1013904226U));
}

TEST(Reference, TheSuiteMatchesKnownValues) {
  EXPECT_THAT(matmul::reference(Floats{1, 2, 3, 4}, Floats{5, 6, 7, 8}, 2),
              ElementsAre(19, 22, 43, 50));
  EXPECT_THAT(stencil::reference(Floats{9, 1, 9, 2, 3, 4, 9, 10, 9}, 3),
              ElementsAre(9, 1, 9, 2, 4, 4, 9, 10, 9));
  // d1 = 0.21667 and d2 = -0.08333.
  EXPECT_THAT(
      black_scholes::reference(Floats{100}, Floats{100}, Floats{1}),
      ElementsAre(testing::FloatNear(12.8216F, 1e-3F), testing::FloatNear(10.8414F, 1e-3F)));
  EXPECT_THAT(spmv::reference(std::vector{0, 2, 2, 3}, std::vector{0, 2, 1}, Floats{1, 2, 3},
                              Floats{10, 20, 30}),
              ElementsAre(70, 0, 60));
  EXPECT_EQ(histogram::reference(std::vector{0x07000707U})[7], 3);
  EXPECT_NEAR(nbody::reference(Floats{0, 0, 0, 1, 2, 0, 0, 8})[0], 16 / std::pow(4.01, 1.5), 1e-5);
  // Two layers: (1, 2) becomes (7, 0), and then (14, 7).
  EXPECT_THAT(mlp::reference(Floats{1, -2, 3, 0.5F, 2, 1, 5, 5}, Floats{1, 2}, 2),
              ElementsAre(14, 7));
}

TEST(Reference, HeatSpreadsAroundItsOwnRingOnly) {
  std::vector<float> rings(std::size_t{2} * block_threads);
  rings[block_threads] = 16;
  std::vector<float> expected(rings.size());
  for (const auto& [cell, heat] :
       {std::pair(0U, 6.0F), {1, 4}, {2, 1}, {block_threads - 1, 4}, {block_threads - 2, 1}}) {
    expected[block_threads + cell] = heat;
  }
  EXPECT_EQ(heat::reference(rings, 2), expected);
}

TEST(Reference, TheIrregularAndLimitedKindsMatchKnownValues) {
  // With A = 0 the system is 12 x = b.
  Floats system(cholesky::Cholesky::entries + cholesky::Cholesky::order);
  system.back() = 6;
  EXPECT_FLOAT_EQ(cholesky::reference(system).back(), 0.5F);
  // The second read is the first moved on by one base, which takes a deletion and an insertion.
  EXPECT_THAT(edit_distance::reference(
                  Words{0xE4E4E4E4, 0xE4E4E4E4, 0xE4E4E4E4, 0x39393939, 0x39393939, 0x39393939}),
              ElementsAre(2));
  EXPECT_THAT(softmax::reference(Floats{0, std::log(3.0F)}, 2),
              ElementsAre(FloatEq(0.25F), FloatEq(0.75F)));
  // Vertex 0 leads to 2, and 2 to 1. Only vertex 3 leads to itself.
  EXPECT_THAT(bfs::reference(std::vector{0, 0, 1, 2, 3}, std::vector{2, 0, 3}),
              ElementsAre(0, 2, 1, bfs::unreached));
}

TEST(Suite, TheSearchReachesMostVerticesOverSeveralLevels) {
  const Words distances = HostRequest(find_builtin("bfs-small")).answer.words;
  EXPECT_LT(std::ranges::count(distances, bfs::unreached), distances.size() / 10);
  EXPECT_GT(std::ranges::count(distances, 4), 0);
}

TEST(Suite, AToleranceIsRelativeToTheLargestValueAndRejectsNan) {
  const auto bits = [](float a, float b) {
    return Words{std::bit_cast<std::uint32_t>(a), std::bit_cast<std::uint32_t>(b)};
  };
  const Answer answer{bits(100, 0), 0.01};
  EXPECT_EQ(answer.count_wrong(bits(100.9F, -0.9F)), 0);
  EXPECT_EQ(answer.count_wrong(bits(101.1F, std::nanf(""))), 2);
  EXPECT_EQ(Answer{bits(1, 0)}.count_wrong(bits(1, -0.0F)), 1);
}

// With INFILL_UPDATE_REFERENCES=1, this test rewrites the samples. Run it from the project's root.
TEST(Samples, AreInStepWithTheReferencesOfTheLargeWorkloads) {
  // NOLINTBEGIN(concurrency-mt-unsafe)
  if (std::getenv("INFILL_SANITIZED") != nullptr) GTEST_SKIP() << "It is slow under a sanitizer.";
  const bool updates = std::getenv("INFILL_UPDATE_REFERENCES") != nullptr;
  // NOLINTEND(concurrency-mt-unsafe)
  for (const Recipe& recipe : builtins()) {
    const std::optional<Samples> samples = builtin_samples(recipe.name);
    if (updates ? !recipe.size_name.empty() : !samples) continue;
    const Answer answer = HostRequest(recipe).answer;
    if (updates) {
      std::ofstream("kernels/references/" + recipe.name + ".json")
          << serialize_samples(take_samples(answer));
    } else if (samples) {
      ASSERT_EQ(samples->size, answer.words.size()) << recipe.name;
      EXPECT_EQ(samples->tolerance, answer.tolerance) << recipe.name;
      EXPECT_EQ(samples->count_wrong(answer.words), 0) << recipe.name;
    }
  }
}

TEST(Samples, NoticeAnyWrongBitAndWithAToleranceAnyValueLeftUnwritten) {
  const Words ones(1000, std::bit_cast<std::uint32_t>(1.0F));
  const Samples exact = take_samples({ones});
  const Samples rounded = take_samples({ones, 0.01});
  for (std::size_t i = 0; i < ones.size(); ++i) {
    Words actual = ones;
    actual[i] ^= 1U;
    ASSERT_EQ(exact.count_wrong(actual), 1) << i;
    ASSERT_EQ(rounded.count_wrong(actual), 0) << i;
    actual[i] = ~0U;
    ASSERT_EQ(rounded.count_wrong(actual), 1) << i;
  }
  EXPECT_EQ(rounded.count_wrong(Words(1000, std::bit_cast<std::uint32_t>(0.9F))),
            rounded.words.size());
}

}  // namespace
}  // namespace infill::kernels
