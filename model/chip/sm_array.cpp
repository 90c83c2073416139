#include "model/chip/sm_array.hpp"

namespace infill {

SmArray::SmArray(const GpuSpec& gpu) : sms_(gpu.sms) { free_.extend(gpu.sms, {sm_capacity(gpu)}); }

std::int64_t SmArray::place(const BlockTiming& kernel, std::int64_t blocks, SmSpan lane,
                            PerSm<int>& placed) {
  open_ranges_.clear();
  int level = 0;
  int first = lane.first;
  for (const auto& [end, free] : free_) {
    if (end <= first) continue;
    int slots = kernel.blocks_per_sm;
    for (std::size_t r = 0; r < sm_resource_count; ++r) {
      if (free[r] < slots * kernel.cost[r]) slots = free[r] / kernel.cost[r];
    }
    if (slots > 0) open_ranges_.push_back({first, std::min(end, lane.end()), slots});
    level = std::max(level, slots);
    first = end;
    if (first >= lane.end()) break;
  }
  if (open_ranges_.empty()) return 0;

  // Placed one at a time, the blocks would bring the SMs with the most free slots down to a common
  // level. Find that level directly: it is the highest with at least `count` slots above it.
  const auto slots_above = [&](int floor) {
    int sum = 0;
    for (const OpenRange& range : open_ranges_)
      sum += (range.end - range.first) * std::max(0, range.slots - floor);
    return sum;
  };
  const int all = slots_above(0);
  const auto count = static_cast<int>(std::min<std::int64_t>(blocks, all));
  if (count == all) level = 0;
  for (int missing = count; missing > 0 && level > 0; missing = count - slots_above(level)) {
    level -= ceil_div(missing, lane.count);
  }

  // Every SM fills until it has `level + 1` free slots. The `left` blocks that remain go to the
  // first of those SMs, one each.
  int left = count - slots_above(level + 1);
  placed.clear();
  int done = 0;
  const auto give = [&](int end, int each) {
    if (end > done) placed.extend(done = end, each);
  };
  for (const OpenRange& range : open_ranges_) {
    if (range.slots <= level) continue;
    const int with_extra = std::min(left, range.end - range.first);
    left -= with_extra;
    give(range.first, 0);
    give(range.first + with_extra, range.slots - level);
    give(range.end, range.slots - level - 1);
  }
  give(sms_, 0);
  add(kernel, placed, -1);
  return count;
}

void SmArray::remove(const BlockTiming& kernel, const PerSm<int>& blocks) {
  add(kernel, blocks, 1);
}

void SmArray::add(const BlockTiming& kernel, const PerSm<int>& blocks, int sign) {
  free_.update(blocks, scratch_, [&](Free free, int count) {
    for (std::size_t r = 0; r < sm_resource_count; ++r) free[r] += sign * count * kernel.cost[r];
    return free;
  });
}

}  // namespace infill
