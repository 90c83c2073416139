#pragma once

#include <chrono>
#include <string>
#include <vector>

#include <infill/profile.hpp>

#include "profiler/cards/gpu_table.hpp"
#include "profiler/recording.hpp"

namespace infill::test {

using namespace std::chrono_literals;

inline const GpuSpec& h100() {
  static const GpuSpec gpu = find_gpu("h100");
  return gpu;
}

inline Footprint shape(std::uint32_t blocks, std::uint32_t threads, int registers = 32,
                       Bytes shared = 0) {
  return {{blocks}, {threads}, registers, shared};
}

/// Returns an H100 profile of one request: `launches` equal kernels, with `gap` between them.
inline Profile profile_of(const Footprint& footprint, Duration duration, int launches = 1,
                          Duration gap = {}, const std::string& name = "kernel") {
  Recording recording;
  recording.devices[0] = h100();
  for (int i = 0; i < launches; ++i) {
    const Duration start = 1s + i * (duration + gap);
    recording.add_kernel(name, footprint, {.time = {start, start + duration}});
  }
  return build_profile(recording);
}

}  // namespace infill::test
