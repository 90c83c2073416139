#include "fleet/samples/sample_store.hpp"

#include <cmath>
#include <tuple>

#include <fmt/format.h>

#include "fleet/samples/mig.hpp"
#include "fleet/samples/reserved_memory.hpp"

namespace infill::fleet {
namespace {

constexpr std::array<const char*, metric_count> metric_names = {
    "process count", "memory use",   "free memory",
    "total memory",  "utilisation",  "engine activity",
    "SM activity",   "SM occupancy", "video or memory activity"};

// DCGM's profiling counters count as activity only above this, since an idle T4 shows 0.00004.
// NVML's percentages need no such threshold, as they are exactly 0 on an idle GPU.
constexpr float least_activity = 0.001F;

bool is_from_nvml(Metric metric) {
  return metric == Metric::utilization || metric == Metric::other_activity;
}

// Returns whether a value is missing. DCGM marks that with a number just under its type's maximum.
bool is_blank(double value, Metric metric) {
  return !std::isfinite(value) || value * (is_from_nvml(metric) ? 100 : 1) >= 2'147'483'000;
}

Level level_of(double value, const SampleStore::Channel& channel) {
  if (value <= channel.none_up_to) return Level::none;
  if (channel.metric == Metric::processes && value == only_desktop) return Level::low;
  return channel.metric == Metric::used_mib && value <= most_unexplained_mib ? Level::low
                                                                             : Level::high;
}

// Returns whether the series says how large the GPU's memory is, and not whether it is in use.
bool is_size(Metric metric) { return metric == Metric::free_mib || metric == Metric::total_mib; }

void fill_in(std::string& known, const std::string& more) {
  if (known.empty()) known = more;
}

// Returns the step for the samples that a channel holds back, or 0. The channel's own samples can
// mislead: if a GPU is free for one scrape between hourly jobs, its series without a job has one
// sample an hour, yet each lasts only until the next scrape. So a much shorter step of another
// series from the same source wins.
Time step_for(const SampleStore::Channel& channel, SampleStore::Gpu& gpu) {
  Time& known = gpu.sources[channel.source].step;
  Time step = channel.timed.step();
  if (step == 0) return known;
  if (2 * step <= 3 * known) return known = step;
  const Time since = channel.timed.latest().start;
  for (const SampleStore::Channel* other : gpu.channels) {
    if (other->source != channel.source || other->timed.latest().end < since) continue;
    const Time others = other->timed.step();
    if (others > 0 && 3 * others < 2 * step) step = others;
  }
  return known = step;
}

// Sets a GPU's `evidence`, `has_memory` and `extent`, once its timelines are finished.
void settle_evidence(SampleStore::Gpu& gpu) {
  for (const SampleStore::Channel* channel : gpu.channels) {
    if (channel->highest >= 0 && !channel->is_partial && !is_size(channel->metric))
      gpu.evidence = std::min(gpu.evidence, channel->metric);
    gpu.has_memory |= channel->highest >= 0 && channel->metric == Metric::used_mib;
  }
  for (const SampleStore::Channel* channel : gpu.channels) {
    const std::optional<Span> own = channel->timed.extent();
    if (!own || (is_activity(channel->metric) && !is_activity(gpu.evidence))) continue;
    gpu.extent = hull(gpu.extent, *own);
  }
}

}  // namespace

// Returns the index of a device's GPU, adding the GPU if it is new.
std::uint32_t SampleStore::gpu_of(const Device& device) {
  // Anonymised logs give different cards one UUID of zeros, so there the model tells them apart.
  const bool is_anonymous = device.id.ends_with("-0000-0000-0000-000000000000");
  for (auto [at, end] = by_id_.equal_range(device.id); at != end; ++at) {
    Device& known = gpus_[at->second].device;
    if (is_anonymous && known.model.find(device.model) == std::string::npos &&
        device.model.find(known.model) == std::string::npos)
      continue;
    if (device.model.size() > known.model.size()) known.model = device.model;
    fill_in(known.host, device.host);
    fill_in(known.index, device.index);
    known.has_mig |= device.has_mig;
    return at->second;
  }
  gpus_.push_back({device});
  return by_id_.emplace(device.id, static_cast<std::uint32_t>(gpus_.size() - 1))->second;
}

std::uint32_t SampleStore::part_of(Gpu& gpu, const Device& device) {
  auto part = std::ranges::find(gpu.parts, device.instance, &Part::instance);
  if (part == gpu.parts.end()) part = gpu.parts.insert(part, {device.instance});
  fill_in(part->profile, device.profile);
  return static_cast<std::uint32_t>(part - gpu.parts.begin());
}

// Returns the store's own copy of an owner, or null for nobody. A process on several GPUs keeps the
// workload that it got on the first, so that it has one row in the list.
const Owner* SampleStore::keep(const Owner& owner) {
  if (owner.is_nobody()) return nullptr;
  if (owner.is_process) {
    const auto known = owners_.lower_bound({.name = owner.name, .member = owner.member});
    if (known != owners_.end() && known->member == owner.member) return &*known;
  }
  return &*owners_.insert(owner).first;
}

void SampleStore::describe(const Device& device) { part_of(gpus_[gpu_of(device)], device); }

std::size_t SampleStore::open(const Series& series) {
  const std::uint32_t index = gpu_of(series.device);
  Gpu& gpu = gpus_[index];
  const std::uint32_t part = part_of(gpu, series.device);
  auto source = std::ranges::find(gpu.sources, series.source, &Source::name);
  if (source == gpu.sources.end()) source = gpu.sources.insert(source, {series.source});

  const auto source_index = static_cast<std::uint32_t>(source - gpu.sources.begin());
  const Owner* const owner = keep(series.owner);

  const auto [found, is_new] =
      by_key_.try_emplace(fmt::format("{} {} {} {} {} {}", index, part, source_index,
                                      index_of(series.metric), fmt::ptr(owner), series.detail),
                          channels_.size());
  if (is_new) {
    Channel& channel = channels_.emplace_back();
    channel = {index, part, source_index, owner, series.metric, series.is_partial};
    gpu.channels.push_back(&channel);
    if (is_activity(series.metric) && !is_from_nvml(series.metric))
      channel.none_up_to = least_activity;
    if (series.metric == Metric::used_mib) {
      const double overhead =
          part > 0 ? mig_overhead_mib(slices_of_profile(gpu.parts[part].profile)) : 0;
      channel.none_up_to = static_cast<float>(std::max(options_.idle_mib, overhead));
    }
  }
  channels_[found->second].timed.set_step(options_.step > 0 ? options_.step : series.step);
  return found->second;
}

void SampleStore::add(std::size_t handle, When when, double value) {
  Channel& channel = channels_[handle];
  Gpu& gpu = gpus_[channel.gpu];
  const Metric metric = channel.metric;
  ++samples_;
  if (when.time && (*when.time < options_.window.start || *when.time >= options_.window.end))
    return;
  gpu.is_seen = true;
  if (is_blank(value, metric)) {
    ++blanks_;
    return;
  }
  if (value < 0 || (is_activity(metric) && value > 1)) {
    impossible_[metric] = {impossible_[metric].first + 1, value};
    return;
  }
  channel.lowest = std::min(channel.lowest, static_cast<float>(value));
  channel.highest = std::max(channel.highest, static_cast<float>(value));
  if (is_size(metric)) return;
  channel.means[options_.split && when.time >= options_.split ? 1 : 0].add(value, 1);

  if (!when.time) return add_untimed(channel, when.snapshot, level_of(value, channel));
  has_timed_ = true;
  (when.is_local ? gpu.has_local_times : gpu.has_zoned_times) = true;
  if (channel.timed.add(*when.time, level_of(value, channel)))
    channel.timed.settle_step(step_for(channel, gpu));
}

// How long a snapshot holds may be learned only later. So each is stored as lasting a minute, which
// a timeline packs best, and `for_each_run` scales that.
void SampleStore::add_untimed(Channel& channel, std::int64_t snapshot, Level level) {
  has_untimed_ = true;
  Gpu& gpu = gpus_[channel.gpu];
  if (snapshot > 0 && std::exchange(gpu.last_snapshot, snapshot) != snapshot) ++gpu.snapshots;
  if (!channel.untimed) {
    channel.untimed = std::make_unique<Timeline>();
    channel.untimed->set_step(one_minute);
  }
  std::ignore = channel.untimed->add(snapshot > 0 ? (gpu.snapshots - 1) * one_minute : 0, level);
}

void SampleStore::finish_timelines() {
  std::vector<Time> steps;
  for (const Channel& channel : channels_) {
    if (channel.timed.has_samples() && channel.timed.step() > 0)
      steps.push_back(step_for(channel, gpus_[channel.gpu]));
  }
  std::ranges::sort(steps);
  has_hours_ = has_timed_ ? !steps.empty() : snapshot_step_ > 0;
  if (snapshot_step_ == 0 || !has_hours_) snapshot_step_ = one_second;
  usual_step_ = steps.empty() ? snapshot_step_ : steps[(steps.size() - 1) / 2];
  for (Channel& channel : channels_) {
    const Time step = step_for(channel, gpus_[channel.gpu]);
    channel.timed.finish(step > 0 ? step : usual_step_);
    if (channel.untimed) channel.untimed->finish(one_minute);
  }
}

void SampleStore::drop_disowned() {
  for (Channel& channel : channels_) {
    const Owner* const owner = channel.owner;
    if (owner == nullptr || owner->scraped_by.empty() || !disowned_.contains(owner->scraped_by))
      continue;
    const bool keeps_name = !owner->is_named_after_pod && !owner->name.empty();
    channel.owner = keeps_name ? keep({.name = owner->name}) : nullptr;
  }
}

void SampleStore::finish() {
  by_key_ = {};
  finish_timelines();
  drop_disowned();
  find_reserved_memory(gpus_);
  for (Gpu& gpu : gpus_) {
    settle_evidence(gpu);
    // Readers see a missing utilisation as a sign of MIG, but old cards lack it too.
    gpu.device.has_mig =
        gpu.parts.size() > 1 || (gpu.device.has_mig && may_have_mig(gpu.device.model));
  }
}

std::vector<std::string> SampleStore::warnings() const {
  std::vector<std::string> warnings;
  if (blanks_ > 0)
    warnings.push_back(
        fmt::format("values that are marked as missing count as unknown: {}", blanks_));
  for (const auto& [metric, seen] : impossible_) {
    warnings.push_back(
        fmt::format("values of {} that are out of range, such as {:g}, were left out: {}",
                    metric_names.at(index_of(metric)), seen.second, seen.first));
  }
  if (has_untimed_ && has_timed_ && has_hours_) {
    warnings.push_back(
        fmt::format("some samples have no time. They are left out for a GPU that also has samples "
                    "with times, and otherwise count for {:g} s each",
                    static_cast<double>(snapshot_step_) / one_second));
  }
  return warnings;
}

}  // namespace infill::fleet
