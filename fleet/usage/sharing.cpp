#include "fleet/usage/sharing.hpp"

#include <map>

namespace infill::fleet {
namespace {

// The fractions of a GPU's activity and memory that some work takes.
struct Load {
  double activity = 0;
  double memory = 0;

  [[nodiscard]] bool fits_in(Load room) const noexcept {
    return activity <= room.activity && memory <= room.memory;
  }
};

// A shared GPU is filled up to `full`, and a light load is one of which two fit.
constexpr Load full = {0.7, 0.9};
constexpr Load light = {full.activity / 2, full.memory / 2};

// Returns a GPU's load while it works, if it mostly works and both parts of the load are known.
std::optional<Load> load_of(const GpuRow& gpu) {
  const double working = gpu.usage.states[State::working] - gpu.usage.unjudged;
  const Activity& mean = gpu.activity;
  const std::optional<double> activity =
      mean.sm ? mean.sm : (mean.utilization ? mean.utilization : mean.engine);
  if (gpu.device.has_mig || 2 * working <= gpu.usage.seen || !gpu.last_active || !activity ||
      !gpu.peak_mib || !gpu.total_mib)
    return std::nullopt;
  return Load{*activity * gpu.usage.seen / working, *gpu.peak_mib / *gpu.total_mib};
}

// Returns the number of GPUs that the loads fill, when each goes on the first that has room.
std::size_t gpus_for(std::vector<Load> loads) {
  std::ranges::sort(loads, std::greater(), [](Load load) {
    return std::max(load.activity / full.activity, load.memory / full.memory);
  });
  std::vector<Load> rooms;
  for (const Load load : loads) {
    auto room = std::ranges::find_if(rooms, [&](Load left) { return load.fits_in(left); });
    if (room == rooms.end()) room = rooms.insert(room, full);
    *room = {room->activity - load.activity, room->memory - load.memory};
  }
  return rooms.size();
}

}  // namespace

std::vector<Sharing> find_sharing(std::span<GpuRow> gpus) {
  std::map<std::string, std::pair<std::vector<GpuRow*>, std::vector<Load>>> by_model;
  for (GpuRow& gpu : gpus) {
    const std::optional<Load> load = load_of(gpu);
    if (!load || !load->fits_in(light)) continue;
    by_model[gpu.device.model].first.push_back(&gpu);
    by_model[gpu.device.model].second.push_back(*load);
  }
  std::vector<Sharing> sharing;
  for (const auto& [model, found] : by_model) {
    const auto& [rows, loads] = found;
    if (rows.size() < 2) continue;
    for (GpuRow* row : rows) row->might_share = true;
    sharing.push_back({model, rows.size(), gpus_for(loads)});
  }
  return sharing;
}

}  // namespace infill::fleet
