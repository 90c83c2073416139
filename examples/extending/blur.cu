// A workload of your own, in one file: an elastic kernel, its input, and a check on the CPU.
// docs/extending.md says how to build it and run it.

#include <algorithm>
#include <cstdint>
#include <vector>

#include <infill/elastic.cuh>
#include <infill/workload.hpp>

namespace {

constexpr int radius = 4;

// Replaces each value by the mean of its neighbours. Beyond the ends, the last value repeats.
__global__ void blur(float* out, const float* in, std::int64_t count) {
  infill::for_each_item(count, [&](std::int64_t i) {
    float sum = 0;
    for (std::int64_t j = i - radius; j <= i + radius; ++j)
      sum += in[j < 0 ? 0 : (j < count ? j : count - 1)];
    out[i] = sum / (2 * radius + 1);
  });
}

void build(infill::WorkloadBuilder& workload, int size) {
  const auto in = workload.input([&] {
    std::vector<float> values(size);
    for (int i = 0; i < size; ++i) values[i] = static_cast<float>(i % 101);
    return values;
  });
  float* const out = workload.output<float>(size);

  // An item moves 8 bytes, takes 10 accesses and 60 other instructions, and waits once for DRAM.
  const infill::Estimate estimate{.registers = 32, .per_item = {8, 100, 700}};
  workload.launch(infill::KernelLaunch::elastic(blur, {.items = size}, out, in.device, size),
                  estimate);

  const auto on_the_cpu = [&] {
    std::vector<float> means(size);
    for (int i = 0; i < size; ++i) {
      for (int j = i - radius; j <= i + radius; ++j)
        means[i] += in.host[std::clamp(j, 0, size - 1)] / (2 * radius + 1);
    }
    return means;
  };
  workload.expect(on_the_cpu, 1e-5);
}

}  // namespace

INFILL_WORKLOAD("blur", build, .large = 1 << 24, .small = 1 << 16, .tiny = 1000)
