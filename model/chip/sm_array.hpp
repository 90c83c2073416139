#pragma once

#include "model/chip/block_timing.hpp"
#include "model/chip/per_sm.hpp"
#include "packer/tenant_config.hpp"

namespace infill {

/// An `SmArray` tracks the free resources of every SM, and places blocks by the hardware's rule.
class SmArray {
 public:
  explicit SmArray(const GpuSpec& gpu);

  /// Places as many of `blocks` as fit on the lane, and returns that number. Each block goes to the
  /// SM that could still take the most blocks of its kernel, and in a tie to the first such SM.
  /// `placed` receives the number that went to each SM, unless the result is 0.
  std::int64_t place(const BlockTiming& kernel, std::int64_t blocks, SmSpan lane,
                     PerSm<int>& placed);

  /// Frees the resources of blocks that have ended.
  void remove(const BlockTiming& kernel, const PerSm<int>& blocks);

 private:
  void add(const BlockTiming& kernel, const PerSm<int>& blocks, int sign);

  struct Free : SmResources {
    // std::array's comparison calls memcmp, which would take a seventh of a prediction's time.
    bool operator==(const Free& other) const noexcept {
      int differs = 0;
      for (std::size_t r = 0; r < size(); ++r) differs |= (*this)[r] ^ other[r];
      return differs == 0;
    }
  };

  // An `OpenRange` is a range of SMs, each of which could take `slots` more blocks of a kernel.
  struct OpenRange {
    int first;
    int end;
    int slots;
  };

  int sms_;
  PerSm<Free> free_;
  PerSm<Free> scratch_;
  std::vector<OpenRange> open_ranges_;
};

}  // namespace infill
