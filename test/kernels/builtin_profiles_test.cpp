// These tests compare the built-in profiles with the compiled kernels. With
// INFILL_UPDATE_PROFILES=1, they write Thrust's estimated profiles to kernels/profiles/.

#include <cstdlib>

#include <cuda_runtime_api.h>
#include <gtest/gtest.h>

#include "kernels/estimate.hpp"
#include "profiler/kernel_name.hpp"
#include "profiler/profile/profile_file.hpp"
#include "test/kernels/ptxas_report.hpp"
#include "test/kernels/thrust_launches.hpp"

namespace infill::test {
namespace {

std::vector<KernelKey> keys_of(const Profile& profile) {
  std::vector<KernelKey> keys;
  keys.reserve(profile.kernels.size());
  for (const KernelProfile& kernel : profile.kernels)
    keys.push_back({kernel.name, kernel.footprint});
  return keys;
}

// Thrust's kernels with only a few blocks are taken to move no data, because they only set up other
// kernels or sum their partial results.
Profile estimate_thrust(const kernels::Recipe& recipe) {
  const double values = recipe.size;
  std::vector<std::pair<KernelKey, kernels::Times>> launches;
  for (KernelKey& kernel : call_thrust(recipe).kernels) {
    const auto is = [&](const char* part) { return kernel.name.find(part) != std::string::npos; };
    const bool only_reads = is("Reduce") || is("Histogram");
    const bool moves_data = !is("InitKernel") && kernel.footprint.grid.count() > 4;
    const Cost cost{(only_reads ? 4 : 8) * values, (is("Sort") ? 100 : 1) * values};
    kernel.name = demangle(kernel.name);
    kernel.footprint.registers = std::max(kernel.footprint.registers, 16);  // As CUPTI reports it.
    launches.emplace_back(kernel, kernels::times_of(moves_data ? cost : Cost{}));
  }
  return kernels::profile_of_launches(launches);
}

TEST(BuiltinProfiles, TheEstimatesHaveTheRegistersAndSharedMemoryOfTheCompiledKernels) {
  if (CUDART_VERSION != 13000) GTEST_SKIP() << "the estimates are from the ptxas of CUDA 13.0";
  int compared = 0;
  for (const kernels::Recipe& recipe : kernels::builtins()) {
    for (const auto& [kernel, estimate] : recipe.outline().launches) {
      if (!estimate || !estimate->name.starts_with("infill_")) continue;
      ++compared;
      const CompiledKernel& compiled = compiled_kernels().at(std::string(estimate->name));
      EXPECT_EQ(std::max(estimate->registers, 16), std::max(compiled.registers, 16)) << recipe.name;
      EXPECT_EQ(estimate->shared_bytes, compiled.static_shared) << recipe.name;
    }
  }
  EXPECT_GT(compared, 40);
}

TEST(BuiltinProfiles, EachHasTheKernelsOfItsSourceEvenIfACardRecordedIt) {
  for (const kernels::Recipe& recipe : kernels::builtins()) {
    const kernels::Outline outline = recipe.outline();
    // Only a card knows which kernels a library chooses.
    if (outline.form != kernels::Outline::Form::kernels) continue;
    EXPECT_EQ(keys_of(kernels::builtin_profile(recipe.name)),
              keys_of(kernels::estimate_profile(outline, "").value_or(Profile{})))
        << "delete kernels/profiles/" << recipe.name << ".json, since its kernel has changed";
  }
}

TEST(BuiltinProfiles, ThrustsAreInStepWithItsKernels) {
  if (CUDART_VERSION != 13000) GTEST_SKIP() << "the profiles are from the ptxas of CUDA 13.0";
  for (const kernels::Recipe& recipe : thrust_workloads()) {
    SCOPED_TRACE(recipe.name);
    const Profile expected = estimate_thrust(recipe);
    if (std::getenv("INFILL_UPDATE_PROFILES") != nullptr) {  // NOLINT(concurrency-mt-unsafe)
      save_profile(expected, std::string(PROFILE_FOLDER) + "/" + recipe.name + ".json");
      continue;
    }
    const Profile checked_in = kernels::builtin_profile(recipe.name);
    EXPECT_EQ(keys_of(checked_in), keys_of(expected));
    if (checked_in.source == Source::estimated) {
      EXPECT_EQ(serialize_profile(checked_in), serialize_profile(expected))
          << "run this test with INFILL_UPDATE_PROFILES=1";
    }
  }
}

}  // namespace
}  // namespace infill::test
