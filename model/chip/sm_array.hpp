#pragma once

#include "model/chip/block_timing.hpp"
#include "model/chip/per_sm.hpp"
#include "packer/tenant_config.hpp"

namespace infill {

/// The free resources of every SM, and the hardware's rule for placing blocks.
class SmArray {
 public:
  explicit SmArray(const GpuSpec& gpu);

  /// Places as many of `blocks` as fit on the lane, and returns that number. Each goes to the SM
  /// that could still take the most blocks of its kernel, and in a tie to the first such SM.
  /// Unless it is none, `placed` then has how many went to each.
  std::int64_t place(const BlockTiming& kernel, std::int64_t blocks, SmSpan lane,
                     PerSm<int>& placed);

  void remove(const BlockTiming& kernel, const PerSm<int>& blocks);

 private:
  void add(const BlockTiming& kernel, const PerSm<int>& blocks, int sign);

  struct Free : SmResources {
    // An array's own comparison calls memcmp, which was a seventh of a prediction's time.
    bool operator==(const Free& other) const noexcept {
      int differs = 0;
      for (std::size_t r = 0; r < size(); ++r) differs |= (*this)[r] ^ other[r];
      return differs == 0;
    }
  };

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
