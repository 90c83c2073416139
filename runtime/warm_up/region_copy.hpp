#pragma once

#include <bit>
#include <span>
#include <vector>

#include <infill/graph.hpp>

#include "runtime/cuda/driver.hpp"

namespace infill {

/// Holds a copy, in host memory, of some of a graph's input and output regions. The context must be
/// current. Making the copy and restoring it both wait for the stream, and may throw `CudaError`.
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
  // A failed wait is tried again, since throwing would free the host's buffer while the GPU may
  // still be copying to or from it.
  static void wait_for(CUstream stream) {
    with_retries([&] { INFILL_CU(cuStreamSynchronize, stream); });
  }

  std::vector<std::pair<CUdeviceptr, std::vector<std::byte>>> parts_;
};

}  // namespace infill
