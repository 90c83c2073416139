#include "fleet/samples/reserved_memory.hpp"

#include <map>

namespace infill::fleet {
namespace {

using Channel = SampleStore::Channel;

bool is_assigned(const Channel* channel) {
  return channel->owner != nullptr && channel->owner->is_assigned();
}

bool is_whole_memory(const Channel* channel) {
  return channel->metric == Metric::used_mib && channel->part == 0 && channel->highest >= 0;
}

// Returns whether the GPU shows just `mib` and no activity whenever it is assigned to nobody.
bool rests_at(const SampleStore::Gpu& gpu, float mib) {
  bool rests = false;
  for (const Channel* channel : gpu.channels) {
    if (is_assigned(channel)) continue;
    if (is_activity(channel->metric) && channel->highest > channel->none_up_to) return false;
    if (!is_whole_memory(channel)) continue;
    if (mib <= channel->none_up_to || channel->highest > mib + reserved_slack_mib) return false;
    rests = true;
  }
  return rests;
}

}  // namespace

void find_reserved_memory(std::deque<SampleStore::Gpu>& gpus) {
  const auto has_owner = [](const auto& gpu) {
    return std::ranges::any_of(gpu.channels, is_assigned);
  };
  if (std::ranges::none_of(gpus, has_owner)) return;
  std::map<std::string, std::vector<SampleStore::Gpu*>> by_model;
  for (SampleStore::Gpu& gpu : gpus) by_model[gpu.device.model].push_back(&gpu);
  for (const auto& [model, alike] : by_model) {
    float least = std::numeric_limits<float>::max();
    for (const SampleStore::Gpu* gpu : alike) {
      for (const Channel* channel : gpu->channels) {
        if (is_whole_memory(channel)) least = std::min(least, channel->lowest);
      }
    }
    const auto rests = [&](const SampleStore::Gpu* gpu) { return rests_at(*gpu, least); };
    if (least > most_unexplained_mib || std::ranges::count_if(alike, rests) < 2) continue;
    for (SampleStore::Gpu* gpu : alike) gpu->reserved_mib = least;
  }
}

}  // namespace infill::fleet
