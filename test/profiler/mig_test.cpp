#include "profiler/cards/mig.hpp"

#include <gmock/gmock.h>

#include "profiler/cards/gpu_table.hpp"
#include "test/support/files.hpp"

namespace infill::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

TEST(Mig, HasThePublishedNumbersOfMaximalPlacements) {
  for (const char* card : {"a100-40gb", "a100-80gb", "h100", "h200"}) {
    std::vector<MigProfile> profiles = mig_profiles(find_gpu(card));
    ASSERT_EQ(profiles.size(), 6) << card;
    std::vector<std::size_t> most(profiles.size());
    std::ranges::transform(profiles, most.begin(),
                           [](auto& one) { return filled_with(one).size(); });
    EXPECT_THAT(most, testing::ElementsAre(7, 4, 3, 2, 1, 1));
    // The published count leaves out the 1g profile that has twice the memory.
    profiles.erase(profiles.begin() + 1);
    EXPECT_EQ(maximal_placements(profiles).size(), 19) << card;
  }
  EXPECT_EQ(maximal_placements(mig_profiles(find_gpu("a30"))).size(), 5);
  EXPECT_TRUE(mig_profiles(find_gpu("t4")).empty());
}

TEST(Mig, AnInstanceHasItsPartOfTheCardAndLessMemoryThanItsName) {
  const GpuSpec slice = mig_profiles(find_gpu("h100")).at(0).gpu;
  EXPECT_EQ(slice.sms, 16);
  EXPECT_EQ(slice.memory, 9984 * MiB);
  EXPECT_DOUBLE_EQ(slice.dram_gb_per_s, 419);
}

std::string refusal(const char* card, const std::vector<std::string>& names) {
  const GpuSpec gpu = find_gpu(card);
  return error_of<InputError>([&] { std::ignore = parse_layout(names, mig_profiles(gpu), gpu); });
}

TEST(Mig, RefusesWrongNamesAndLayoutsWithTheValidChoices) {
  EXPECT_THAT(refusal("a100-80gb", {"1g.5gb"}), AllOf(HasSubstr("1g.10gb"), HasSubstr("7g.80gb")));
  EXPECT_THAT(refusal("h200", {"2g.25gb"}), HasSubstr("2g.35gb"));
  EXPECT_THAT(refusal("a100-80gb", {"3g.40gb", "3g.40gb", "1g.10gb"}),
              AllOf(HasSubstr("do not fit"), HasSubstr("3g.40gb + 2 x 2g.20gb")));
  EXPECT_THAT(refusal("h100", {"4g.40gb", "4g.40gb"}), HasSubstr("do not fit"));
}

}  // namespace
}  // namespace infill::test
