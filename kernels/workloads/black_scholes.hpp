#pragma once

#include "kernels/builder.hpp"

namespace infill::kernels::black_scholes {

/// Prices European options. `out` receives the prices of the `count` calls, followed by those of
/// the puts.
struct BlackScholes {
  static constexpr float rate = 0.02F;
  static constexpr float volatility = 0.3F;
  using Shared = NoSharedMemory;

  float* out;
  const float* price;
  const float* strike;
  const float* years;
  int count;

  [[nodiscard]] int items() const { return count; }

  template <class Block>
  INFILL_DEVICE void run(const Block& block, Shared& /*shared*/) const {
    const auto normal = [](float x) { return 0.5F * erfcf(-0.70710678F * x); };
    block.each_item([&](int i) {
      const float spread = volatility * sqrtf(years[i]);
      const float discounted = strike[i] * expf(-rate * years[i]);
      const float d = (logf(price[i] / discounted) / spread) + (0.5F * spread);
      const float call = (price[i] * normal(d)) - (discounted * normal(d - spread));
      const float put = call - price[i] + discounted;
      out[i] = call;
      out[count + i] = put;
    });
  }
};
INFILL_KERNEL(infill_black_scholes, BlackScholes)

inline Floats reference(std::span<const float> price, std::span<const float> strike,
                        std::span<const float> years) {
  constexpr double r = BlackScholes::rate;
  constexpr double v = BlackScholes::volatility;
  const auto normal = [](double x) { return (1 + std::erf(x / std::sqrt(2))) / 2; };
  Floats out(2 * price.size());
  for (std::size_t i = 0; i < price.size(); ++i) {
    const double s = price[i];
    const double t = years[i];
    const double d1 = (std::log(s / strike[i]) + ((r + (v * v / 2)) * t)) / (v * std::sqrt(t));
    const double n1 = normal(d1);
    const double n2 = normal(d1 - (v * std::sqrt(t)));
    const double k = strike[i] * std::exp(-r * t);
    out[i] = static_cast<float>((s * n1) - (k * n2));
    out[price.size() + i] = static_cast<float>((k * (1 - n2)) - (s * (1 - n1)));
  }
  return out;
}

inline void build(Builder& workload, int size) {
  const auto price = workload.input(uniform(size, 1021, 5, 30));
  const auto strike = workload.input(uniform(size, 65521, 1, 100));
  const auto years = workload.input(uniform(size, 251, 0.25F, 10));
  workload.elastic(BlackScholes{workload.output<float>(2 * size), price.device, strike.device,
                                years.device, size},
                   {.registers = 28, .per_item = {20, 170, dram_cycles + 450}});
  workload.expect([&] { return reference(price.host, strike.host, years.host); }, rounding);
}

/// The number of options.
inline constexpr WorkloadSizes sizes{.large = 1 << 23, .small = 1 << 16, .tiny = 700};

}  // namespace infill::kernels::black_scholes
