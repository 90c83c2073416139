// This test derives the built-in profiles from the compiled kernels, and compares them with those
// checked in. With INFILL_UPDATE_PROFILES=1 it overwrites the checked-in files with the estimates.

#include <cstdlib>

#include <cuda_runtime_api.h>
#include <gtest/gtest.h>

#include "profiler/profile/profile_file.hpp"
#include "profiler/recording.hpp"
#include "test/kernels/estimates.hpp"

namespace infill::test {
namespace {

using kernels::Builtin;

std::vector<KernelKey> keys_of(const Profile& profile) {
  std::vector<KernelKey> keys;
  keys.reserve(profile.kernels.size());
  for (const KernelProfile& kernel : profile.kernels)
    keys.push_back({kernel.name, kernel.footprint});
  return keys;
}

TEST(BuiltinProfiles, AreInStepWithTheKernels) {
  if (CUDART_VERSION != 13000) GTEST_SKIP() << "the profiles are from the ptxas of CUDA 13.0";
  for (const Builtin& builtin : kernels::builtins) {
    SCOPED_TRACE(builtin.name);
    const Profile expected = estimate_profile(builtin);
    if (std::getenv("INFILL_UPDATE_PROFILES") != nullptr) {  // NOLINT(concurrency-mt-unsafe)
      save_profile(expected,
                   std::string(PROFILE_FOLDER) + "/" + std::string(builtin.name) + ".json");
      continue;
    }
    const Profile checked_in = kernels::builtin_profile(builtin);
    // Only a card knows which kernels cuBLAS chooses.
    if (builtin.kind == Builtin::Kind::mlp && checked_in.source == Source::measured) continue;
    EXPECT_EQ(keys_of(checked_in), keys_of(expected));
    if (checked_in.source == Source::estimated) {
      EXPECT_EQ(serialize_profile(checked_in), serialize_profile(expected))
          << "run this test with INFILL_UPDATE_PROFILES=1";
    }
  }
}

}  // namespace
}  // namespace infill::test
