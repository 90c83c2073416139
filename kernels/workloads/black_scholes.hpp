#pragma once

#include "kernels/launch/bodies.hpp"

namespace infill::kernels {

/// Prices European options. `out` receives the prices of the `count` calls, followed by those of
/// the puts.
struct BlackScholes {
  static constexpr const char* name = "infill_black_scholes";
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

}  // namespace infill::kernels
