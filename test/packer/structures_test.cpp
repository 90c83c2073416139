// Tests `Ranking` against `std::set`, and the shapes of elastic kernels.

#include <random>
#include <set>

#include <gtest/gtest.h>

#include "packer/elastic.hpp"
#include "packer/ranking.hpp"
#include "test/support/workloads.hpp"

namespace infill::test {
namespace {

TEST(Ranking, BehavesAsASet) {
  using Entry = Ranking<unsigned>::Entry;
  std::mt19937 random(2);
  Ranking<unsigned> ranking;
  std::set<Entry> set;
  for (int step = 0; step < 2000; ++step) {
    const Entry entry{static_cast<unsigned>(random() % 10), random() % 30};
    const bool is_in = random() % 3 != 0;
    ranking.set_if(is_in, entry.id, entry.key);
    std::erase_if(set, [&](const Entry& other) { return other.id == entry.id; });
    if (is_in) set.insert(entry);
    ASSERT_TRUE(std::ranges::equal(ranking, set));
  }
}

TEST(Elastic, KeepsToItsRoomInWholeWarps) {
  std::mt19937 random(3);
  const auto pick = [&](int low, int high) {
    return std::uniform_int_distribution(low, high)(random);
  };
  for (int trial = 0; trial < 2000; ++trial) {
    const ElasticShape shape{pick(1, 1 << pick(1, 28)),
                             32 * static_cast<std::uint32_t>(pick(1, 32)), pick(16, 64),
                             pick(0, 4096), pick(0, 32)};
    const float room = 1.0F / static_cast<float>(pick(2, 16));
    const Footprint chosen = elastic_footprint(shape, {room}, h100().sms, h100());
    ASSERT_TRUE(chosen.block.x % 32 == 0 && chosen.block.x <= shape.max_threads) << trial;
    ASSERT_LT((chosen.grid.count() - 1) * chosen.block.x, shape.items) << trial;
    const Demand demand = kernel_demand(chosen, {}, h100());
    ASSERT_EQ(demand.waves, 1) << trial;
    ASSERT_LE(std::ranges::max(demand.held), room + 1e-6) << trial;

    const Footprint natural = elastic_footprint(shape, {}, h100().sms, h100());
    ASSERT_EQ(natural.block.x, shape.max_threads) << trial;
    ASSERT_GE(natural.grid.count() * natural.block.x, shape.items) << trial;
  }
}

TEST(Elastic, ChangesItsThreadsWhereABlockIsTooLargeForItsRoom) {
  const Footprint chosen = elastic_footprint({1 << 24, 1024, 32}, {0.125F}, 114, h100());
  EXPECT_EQ(chosen.grid, Dim3{114});
  EXPECT_EQ(chosen.block, Dim3{256});
}

}  // namespace
}  // namespace infill::test
