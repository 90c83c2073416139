#include "model/chip/sm_array.hpp"

namespace infill {

SmArray::SmArray(const GpuSpec& gpu) : sms_(gpu.sms) { free_.extend(gpu.sms, {sm_capacity(gpu)}); }

std::int64_t SmArray::place(const BlockTiming& kernel, std::int64_t blocks, SmSpan lane,
                            PerSm<int>& placed) {
  rooms_.clear();
  int level = 0;
  int first = lane.first;
  for (const auto& [end, free] : free_) {
    if (end <= first) continue;
    int room = kernel.blocks_per_sm;
    for (std::size_t r = 0; r < sm_resource_count; ++r) {
      if (free[r] < room * kernel.cost[r]) room = free[r] / kernel.cost[r];
    }
    if (room > 0) rooms_.push_back({first, std::min(end, lane.end()), room});
    level = std::max(level, room);
    first = end;
    if (first >= lane.end()) break;
  }
  if (rooms_.empty()) return 0;

  // One at a time, the blocks would wear the roomiest SMs down to a common level.
  const auto above = [&](int floor) {
    int sum = 0;
    for (const Room& room : rooms_)
      sum += (room.end - room.first) * std::max(0, room.blocks - floor);
    return sum;
  };
  const int all = above(0);
  const auto count = static_cast<int>(std::min<std::int64_t>(blocks, all));
  if (count == all) level = 0;
  for (int missing = count; missing > 0 && level > 0; missing = count - above(level)) {
    level -= ceil_div(missing, lane.count);
  }

  // Those that bring an SM from just above that level down to it go to the first SMs.
  int left = count - above(level + 1);
  placed.clear();
  int done = 0;
  const auto give = [&](int end, int each) {
    if (end > done) placed.extend(done = end, each);
  };
  for (const Room& room : rooms_) {
    if (room.blocks <= level) continue;
    const int lucky = std::min(left, room.end - room.first);
    left -= lucky;
    give(room.first, 0);
    give(room.first + lucky, room.blocks - level);
    give(room.end, room.blocks - level - 1);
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
