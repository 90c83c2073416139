#pragma once

#include <bit>
#include <span>
#include <vector>

#include <infill/graph.hpp>

#include "runtime/cuda/driver.hpp"

namespace infill {

/// What some regions of a graph held at one time, in host memory. Its members want the context
/// current, wait for the stream, and throw `CudaError`.
class RegionCopy {
 public:
  RegionCopy() = default;

  RegionCopy(std::span<const Region> regions, CUstream stream) {
    for (const Region& region : regions) {
      if (region.bytes == 0) continue;
      auto& [address, bytes] = parts_.emplace_back(std::bit_cast<CUdeviceptr>(region.address),
                                                   std::vector<std::byte>(region.bytes));
      INFILL_CU(cuMemcpyDtoHAsync, bytes.data(), address, bytes.size(), stream);
      wait_for(stream);
    }
  }

  void restore(CUstream stream) const {
    for (const auto& [address, bytes] : parts_) {
      INFILL_CU(cuMemcpyHtoDAsync, address, bytes.data(), bytes.size(), stream);
      wait_for(stream);
    }
  }

  friend bool operator==(const RegionCopy&, const RegionCopy&) = default;

 private:
  // An error after a copy has begun would free the host's memory while the copy may still use it.
  static void wait_for(CUstream stream) {
    insist([&] { INFILL_CU(cuStreamSynchronize, stream); });
  }

  std::vector<std::pair<CUdeviceptr, std::vector<std::byte>>> parts_;
};

}  // namespace infill
