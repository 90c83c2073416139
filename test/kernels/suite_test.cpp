#include <cstdlib>
#include <fstream>

#include <gmock/gmock.h>

#include <infill/error.hpp>

#include "kernels/check/samples.hpp"
#include "kernels/launch/host_block.hpp"
#include "kernels/launch/sweep.hpp"
#include "profiler/profile/profile_file.hpp"
#include "test/support/predictions.hpp"

namespace infill::kernels {
namespace {

using namespace std::chrono_literals;

Words run_at(const Builtin& builtin, const Problem& problem, int blocks, int threads,
             bool backwards, std::int64_t range = 1 << 30) {
  std::vector<const void*> inputs;
  inputs.reserve(problem.inputs.size());
  for (const Words& input : problem.inputs) inputs.push_back(input.data());
  Words out(problem.answer.words.size(), ~0U);
  for (const ElasticKernel& kernel : elastic_request(builtin, out.data(), inputs)) {
    std::visit(
        [&](const auto& one) {
          for (std::int64_t first = 0; first < one.items(); first += range) {
            const ItemRange items{first, std::min<std::int64_t>(first + range, one.items())};
            run_on_host(one, items, blocks, threads, backwards);
          }
        },
        kernel);
  }
  return out;
}

TEST(Suite, AnyGeometryGivesTheSameBitsAndTheyMatchTheReference) {
  int kinds = 0;
  for (Builtin builtin : builtins) {
    if (!builtin.is_elastic() || !builtin.name.ends_with("-tiny")) continue;
    SCOPED_TRACE(builtin.name);
    ++kinds;
    // This size has several tiles in each direction.
    if (builtin.kind == Builtin::Kind::matmul) builtin.size = 64;
    const Problem problem = make_problem(builtin);
    const Words first = run_at(builtin, problem, 1, 32, false);
    EXPECT_EQ(problem.answer.count_wrong(first), 0);
    for (int threads = 32; threads <= 256; threads += 32) {
      for (const int blocks : {1, 3, 200}) {
        EXPECT_EQ(run_at(builtin, problem, blocks, threads, blocks == 3), first)
            << blocks << " x " << threads;
      }
    }
  }
  EXPECT_EQ(kinds, 7);
}

TEST(Suite, AnyDivisionIntoRangesGivesTheSameBits) {
  for (Builtin builtin : builtins) {
    if (!builtin.is_elastic() || !builtin.name.ends_with("-tiny")) continue;
    if (builtin.kind == Builtin::Kind::matmul) builtin.size = 64;
    const Problem problem = make_problem(builtin);
    const Words whole = run_at(builtin, problem, 3, 96, false);
    for (const int range : {7, 50, 256}) {
      EXPECT_EQ(run_at(builtin, problem, 3, 96, false, range), whole)
          << builtin.name << " in ranges of " << range;
    }
  }
}

TEST(Suite, TheSmallSizesMatchTheReferenceToo) {
  for (const Builtin& builtin : builtins) {
    if (!builtin.is_elastic() || !builtin.name.ends_with("-small")) continue;
    const Problem problem = make_problem(builtin);
    EXPECT_EQ(problem.answer.count_wrong(run_at(builtin, problem, 7, 96, true)), 0) << builtin.name;
  }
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
  for (const Builtin& builtin : builtins) {
    if (!builtin.is_large()) continue;
    const Answer answer = make_problem(builtin).answer;
    if (updates) {
      std::ofstream("kernels/references/" + std::string(builtin.name) + ".json")
          << serialize_samples(take_samples(answer));
      continue;
    }
    const Samples samples = builtin_samples(builtin);
    ASSERT_EQ(samples.size, answer.words.size()) << builtin.name;
    EXPECT_EQ(samples.tolerance, answer.tolerance) << builtin.name;
    EXPECT_EQ(samples.count_wrong(answer.words), 0) << builtin.name;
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

TEST(Sweep, FindsNearlyTheFewestThreadsInADozenRuns) {
  for (const std::int64_t enough : {20, 3000, 40'000, 100'000, 270'000}) {
    const GeometryCurve curve =
        sweep_geometry(test::shape(100'000, 256, 16), test::h100(), [&](const Footprint& launch) {
          return Micros(launch.grid.count() * launch.block.count() >= enough ? 100 : 200);
        });
    EXPECT_LE(curve.points.size(), 12);
    EXPECT_EQ(curve.points.back().blocks, 100'000);
    EXPECT_THAT(curve.needed().total_threads(),
                testing::AllOf(testing::Ge(enough),
                               testing::Le(std::max<std::int64_t>(32, 3 * enough / 2))));
  }
}

TEST(Sweep, FindsTheFewestGroupsOfSmsByWhatWasGranted) {
  const ScalingCurve curve = sweep_sms({132, 100us}, 8, [](int sms) {
    return ScalingPoint{sms - 2, Micros(100 * std::max(1.0, 45.0 / (sms - 2)))};
  });
  EXPECT_EQ(curve.needed().sms, 46);
  EXPECT_EQ(curve.points.front().sms, 6);
  EXPECT_LE(curve.points.size(), 6);
}

TEST(Sweep, TheGeometryCurveIsKeptInTheProfile) {
  const Profile profile = builtin_profile(find_builtin("saxpy"));
  ASSERT_TRUE(profile.kernels[0].elastic.has_value());
  EXPECT_EQ(parse_profile(serialize_profile(profile)), profile);
  std::string text = serialize_profile(profile);
  text.replace(text.find("\"blocks\":131072"), 15, "\"blocks\":1");
  EXPECT_THROW(std::ignore = parse_profile(text), InputError);
}

}  // namespace
}  // namespace infill::kernels
