#include <random>

#include <gtest/gtest.h>

#include "profiler/scaling/kernel_kind.hpp"
#include "profiler/scaling/scaling_model.hpp"
#include "test/support/workloads.hpp"

namespace infill::test {
namespace {

KernelProfile kernel_of(const std::string& name, const Footprint& footprint, Duration duration) {
  return profile_of(footprint, duration, 1, {}, name).kernels[0];
}

TEST(ScalingCurve, InterpolatesInOneOverN) {
  const ScalingCurve curve{Source::measured, {{10, 60us}, {30, 20us}}};
  EXPECT_DOUBLE_EQ(curve.at(15).count(), 40);
  EXPECT_DOUBLE_EQ(curve.at(5).count(), 120);
  EXPECT_DOUBLE_EQ(curve.at(99).count(), 20);
}

TEST(ScalingModel, CurvesFallToTheRecordedTime) {
  std::mt19937 random(1);
  const auto power = [&](double most) {
    return std::pow(most, std::uniform_real_distribution()(random));
  };
  for (int trial = 0; trial < 300; ++trial) {
    const Footprint footprint =
        shape(static_cast<std::uint32_t>(power(1e6)), static_cast<std::uint32_t>(power(1024)));
    const Duration duration(static_cast<std::int64_t>(500 * power(1e5)));
    const std::array names = {"k", "sgemm_128x64", "vectorized_elementwise_kernel"};
    const KernelProfile kernel = kernel_of(names.at(random() % 3), footprint, duration);
    const auto& points = kernel.scaling.points;
    ASSERT_EQ(points.front().sms, 1);
    ASSERT_EQ(points.back(), (ScalingPoint{132, duration}));
    ASSERT_TRUE(std::ranges::is_sorted(points, std::greater(), &ScalingPoint::duration));
    ASSERT_LE(kernel.scaling.needed().sms, footprint.grid.count());
  }
}

TEST(ScalingModel, NamesTheCauseOfWaste) {
  const KernelProfile narrow = kernel_of("k", shape(8, 256), 1ms);
  EXPECT_EQ(narrow.scaling.needed().sms, 8);
  EXPECT_EQ(waste_cause(narrow, h100()), WasteCause::small_grid);

  const KernelProfile product = kernel_of("sgemm_128x128", shape(20'000, 256), 10ms);
  EXPECT_GE(product.scaling.needed().sms, 125);
  EXPECT_EQ(waste_cause(product, h100()), WasteCause::none);

  const KernelProfile copy = kernel_of("vectorized_elementwise_kernel", shape(50'000, 256), 1ms);
  EXPECT_EQ(waste_cause(copy, h100()), WasteCause::bandwidth);
}

TEST(ScalingModel, CountersOverruleTheGuessFromTheName) {
  KernelProfile kernel = kernel_of("vectorized_elementwise_kernel", shape(50'000, 256), 1ms);
  kernel.counters = {.dram = 0.05, .sm = 0.9};
  predict_scaling(kernel, h100());
  EXPECT_LT(kernel.dram_share, 0.1);
  EXPECT_NEAR(kernel.scaling.at(66) / kernel.mean(), 2, 0.05);
}

TEST(KernelKind, ComesFromTheKernelsOwnName) {
  using enum KernelKind::Family;
  EXPECT_EQ(kernel_kind("ampere_sgemm_64x32_sliced1x4_nn").tile_elements, 64 * 32);
  EXPECT_EQ(
      kernel_kind("void cutlass::Kernel2<cutlass_80_s16816gemm_256x128_64x3_tn>(P)").tile_elements,
      256 * 128);
  EXPECT_EQ(kernel_kind("void at::vectorized_elementwise_kernel<4, conv_functor>(int)").family,
            streaming);
  EXPECT_EQ(kernel_kind("void cudnn::nchwToNhwcKernel<float>(gemm_params)").family, general);
}

}  // namespace
}  // namespace infill::test
