#include "kernels/estimate.hpp"

#include <set>

#include <gmock/gmock.h>

#include <infill/error.hpp>

#include "profiler/occupancy.hpp"
#include "profiler/profile/profile_file.hpp"

namespace infill::kernels {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

Outline outline_of(Extent extent, Estimate estimate) {
  return {.launches = {{KernelLaunch::elastic(Function{}, extent), estimate}}};
}

TEST(Estimates, EachPartOfAFootprintIsTheLimitOfSomeKernel) {
  for (const auto& [name, limit] : {std::pair("saxpy", SmResource::threads),
                                    {"softmax", SmResource::blocks},
                                    {"cholesky", SmResource::registers},
                                    {"edit-distance", SmResource::shared_memory}}) {
    const Profile profile = builtin_profile(name);
    EXPECT_EQ(occupancy(profile.kernels.at(0).footprint, profile.gpu).limited_by, limit) << name;
  }
}

TEST(Estimates, AKernelThatStreamsTakesItsBytesAtTheSustainedBandwidth) {
  const Profile profile =
      estimate_profile(outline_of({1 << 25}, {.per_item = {.bytes = 12}}), "mine")
          .value_or(Profile{});
  ASSERT_EQ(profile.kernels.size(), 1);
  EXPECT_EQ(profile.kernels[0].name, "mine");
  EXPECT_NEAR(profile.kernels[0].mean().count(), 1.5 + (12.0 * (1 << 25) / (0.86 * 3352e3)), 0.01);
}

TEST(Estimates, TheLevelsOfASearchAreOneKernelWithDifferentTimes) {
  const Profile profile = builtin_profile("bfs");
  ASSERT_EQ(profile.kernels.size(), 1);
  EXPECT_GT(profile.requests[0].steps.front().duration,
            3 * profile.requests[0].steps.back().duration);
}

TEST(Estimates, ImpossibleOnesAreRefusedWithTheCause) {
  const auto refusal = [](Extent extent, Estimate estimate) {
    return [=] { std::ignore = estimate_profile(outline_of(extent, estimate), "mine"); };
  };
  EXPECT_THAT(refusal({0}, {}), ThrowsMessage<InputError>(HasSubstr("at least 1 item")));
  EXPECT_THAT(refusal({9, 100}, {}), ThrowsMessage<InputError>(HasSubstr("multiple of 32")));
  EXPECT_THAT(refusal({9}, {.shared_bytes = MiB}),
              ThrowsMessage<InputError>(HasSubstr("1048576 bytes")));
  EXPECT_THAT(refusal({9}, {.per_item = {-1}}),
              ThrowsMessage<InputError>(HasSubstr("count of -1")));
  EXPECT_THAT(refusal({1 << 30}, {.per_item = {1e12}}),
              ThrowsMessage<InputError>(HasSubstr("hour")));
}

TEST(Estimates, AWorkloadNeedsALaunchAnOutputAndACheck) {
  for (int parts = 0; const char* const missing : {"launch", "output", "expect"}) {
    const Recipe recipe{.size = parts++, .build = [](Builder& workload, int given) {
                          if (given > 0) workload.launch(KernelLaunch(Function{}, {}));
                          if (given > 1) std::ignore = workload.output<float>(1);
                        }};
    EXPECT_THAT([&] { std::ignore = recipe.outline(); },
                ThrowsMessage<InputError>(HasSubstr(missing)));
  }
}

TEST(Estimates, AnUnnamedPlainKernelIsNotTakenForAnElasticOneOfTheSameFootprint) {
  Outline outline = outline_of({1 << 20}, {.per_item = {8}});
  outline.launches.push_back({KernelLaunch(Function{}, {{4096}, {256}}), Estimate{}});
  const Profile profile = estimate_profile(outline, "mine").value_or(Profile{});
  ASSERT_EQ(profile.kernels.size(), 2);
  EXPECT_EQ(profile.kernels[1].name, "mine-2");
  EXPECT_FALSE(profile.kernels[1].elastic);
}

TEST(Estimates, ABuildThatTouchesDataOrAsksForANegativeCountIsRefused) {
  const auto outline = [](std::function<void(Builder&, int)> build) {
    return [recipe = Recipe{.build = std::move(build)}] { std::ignore = recipe.outline(); };
  };
  EXPECT_THAT(outline([](Builder& workload, int) {
                std::ignore = workload.input(random_words(9)).host[0];
              }),
              ThrowsMessage<InputError>(HasSubstr("outside the functions")));
  EXPECT_THAT(outline([](Builder& workload, int) { std::ignore = workload.output<float>(-1); }),
              ThrowsMessage<InputError>(HasSubstr("negative")));
}

TEST(Estimates, AProfileOfOtherLaunchesIsNoticed) {
  const Outline outline = find_builtin("histogram").outline();
  EXPECT_TRUE(has_launches_of(builtin_profile("histogram"), outline));
  EXPECT_FALSE(has_launches_of(builtin_profile("histogram-small"), outline));
  EXPECT_FALSE(has_launches_of(builtin_profile("saxpy"), outline));
}

TEST(Estimates, BothSweepsAreKeptInAProfilesFile) {
  const Profile profile = builtin_profile("saxpy");
  EXPECT_FALSE(profile.kernels[0].elastic.value_or(GeometryCurve{}).exhaustive.empty());
  EXPECT_EQ(parse_profile(serialize_profile(profile)), profile);
  std::string text = serialize_profile(profile);
  text.replace(text.find("\"blocks\":131072"), 15, "\"blocks\":1");
  EXPECT_THROW(std::ignore = parse_profile(text), InputError);
}

}  // namespace
}  // namespace infill::kernels
