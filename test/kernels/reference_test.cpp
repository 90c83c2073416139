#include "kernels/check/reference.hpp"

#include <gmock/gmock.h>

#include "kernels/launch/bodies.hpp"

namespace infill::kernels {
namespace {

using testing::ElementsAre;
using testing::FloatEq;

TEST(Reference, MatchesValuesWorkedOutByHand) {
  EXPECT_THAT(triad_reference(std::vector{1.0F, 2.0F}, std::vector{0.5F, -1.0F}),
              ElementsAre(2.5F, -1.0F));
  EXPECT_THAT(quadratic_reference(std::vector{0.0F, 1.0F, 0.0F}, 2),
              ElementsAre(FloatEq(1.71F), FloatEq(-1.09F), FloatEq(1.71F)));
  EXPECT_THAT(scan_reference(std::vector{0U, 1U, 1U}), ElementsAre(0U, 2654435761U, 1013904226U));
}

TEST(Reference, TheSuiteMatchesKnownValues) {
  using Floats = std::vector<float>;
  EXPECT_THAT(matmul_reference(Floats{1, 2, 3, 4}, Floats{5, 6, 7, 8}, 2),
              ElementsAre(19, 22, 43, 50));
  EXPECT_THAT(stencil_reference(Floats{9, 1, 9, 2, 3, 4, 9, 10, 9}, 3),
              ElementsAre(9, 1, 9, 2, 4, 4, 9, 10, 9));
  // d1 = 0.21667 and d2 = -0.08333.
  EXPECT_THAT(
      black_scholes_reference(Floats{100}, Floats{100}, Floats{1}),
      ElementsAre(testing::FloatNear(12.8216F, 1e-3F), testing::FloatNear(10.8414F, 1e-3F)));
  EXPECT_THAT(spmv_reference(std::vector{0, 2, 2, 3}, std::vector{0, 2, 1}, Floats{1, 2, 3},
                             Floats{10, 20, 30}),
              ElementsAre(70, 0, 60));
  EXPECT_EQ(histogram_reference(std::vector{0x07000707U})[7], 3);
  EXPECT_NEAR(nbody_reference(Floats{0, 0, 0, 1, 2, 0, 0, 8})[0], 16 / std::pow(4.01, 1.5), 1e-5);
  // Two layers: (1, 2) becomes (7, 0), and then (14, 7).
  EXPECT_THAT(mlp_reference(Floats{1, -2, 3, 0.5F, 2, 1, 5, 5}, Floats{1, 2}, 2),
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
  EXPECT_EQ(heat_reference(rings, 2), expected);
}

}  // namespace
}  // namespace infill::kernels
