#include "fleet/usage_counter.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include <fmt/format.h>

#include "fleet/gpu_counts.hpp"

namespace infill::fleet {
namespace {

constexpr std::array<const char*, metric_count> metric_names = {
    "process count", "memory use", "utilisation", "engine activity", "SM activity", "SM occupancy"};

std::size_t index_of(Metric metric) { return static_cast<std::size_t>(metric); }

// Returns whether a value is missing. DCGM marks that with a number just under its type's maximum.
bool is_blank(double value, Metric metric) {
  return !std::isfinite(value) ||
         value * (metric == Metric::utilization ? 100 : 1) >= 2'147'483'000;
}

struct Spans {
  std::vector<Span> known;
  std::vector<Span> occupied;

  Usage merge_and_measure() {
    merge(known);
    merge(occupied);
    return {length_of(known), length_of(occupied)};
  }
};

void operator+=(Usage& sum, Usage more) {
  sum.known += more.known;
  sum.occupied += more.occupied;
}

}  // namespace

struct UsageCounter::Totals {
  FleetReport report;
  GpuCounts counts;
  std::map<std::string, FleetReport::Row> owners;
  std::map<Metric, int> gpus_by_evidence;
  int only_listed = 0;  // The number of GPUs that are known only from lists of their processes.
};

// Returns the index of a series' GPU, adding the GPU if it is new. Anonymised logs give different
// cards one UUID, so a different model means a different GPU.
std::size_t UsageCounter::gpu_of(const Series& series) {
  for (auto [at, end] = by_name_.equal_range(series.gpu); at != end; ++at) {
    std::string& model = gpus_[at->second].model;
    if (model.empty()) model = series.model;
    if (series.model.empty() || series.model == model) return at->second;
  }
  gpus_.push_back({series.gpu, series.model});
  return by_name_.emplace(series.gpu, gpus_.size() - 1)->second;
}

std::size_t UsageCounter::open(const Series& series) {
  const std::size_t gpu = gpu_of(series);
  const auto [found, is_new] = by_key_.try_emplace(
      fmt::format("{} {} {}\n{}", gpu, index_of(series.metric), series.owner, series.source),
      channels_.size());
  if (is_new) {
    gpus_[gpu].channels.push_back(channels_.size());
    channels_.push_back(
        {gpu, series.metric, series.owner, series.mig_slices, OccupancyTimeline(options_.step)});
    channels_.back().is_partial = series.is_partial;
  }
  return found->second;
}

void UsageCounter::add(std::size_t handle, When when, double value) {
  Channel& channel = channels_[handle];
  Gpu& gpu = gpus_[channel.gpu];
  const Metric metric = channel.metric;
  if (when.time && (*when.time < options_.window.start || *when.time >= options_.window.end))
    return;
  gpu.is_seen = true;
  if (is_blank(value, metric)) {
    ++blanks_;
    return;
  }
  if (value < 0 || (metric >= Metric::utilization && value > 1)) {
    impossible_[metric] = {impossible_[metric].first + 1, value};
    return;
  }
  const double weight = std::max(1, channel.mig_slices);
  gpu.means[index_of(metric)].sum += weight * value;
  gpu.means[index_of(metric)].weight += weight;
  channel.has_values = true;

  const bool is_occupied = value > (metric == Metric::memory_mib ? options_.idle_mib : 0);
  (when.time ? has_timed_ : has_untimed_) = true;
  if (when.time) return channel.timed.add(*when.time, is_occupied);
  if (when.snapshot > 0 && std::exchange(gpu.last_snapshot, when.snapshot) != when.snapshot)
    ++gpu.snapshots;
  channel.untimed.add(when.snapshot > 0 ? gpu.snapshots : 1, is_occupied);
}

Time UsageCounter::usual_step() const {
  std::vector<Time> steps;
  for (const Channel& channel : channels_) {
    if (const Time step = channel.timed.step(); step > 0) steps.push_back(step);
  }
  std::ranges::sort(steps);
  return steps.empty() ? 0 : steps[(steps.size() - 1) / 2];
}

// Adds one GPU's timed or untimed samples to the totals. A free GPU can report full utilisation, so
// activity counts only for a GPU that reports neither its processes nor its memory.
void UsageCounter::count(const Gpu& gpu, bool is_timed, Totals& totals) const {
  Metric best = Metric::sm_occupancy;
  bool is_only_listed = true;
  for (const std::size_t index : gpu.channels) {
    const Channel& channel = channels_[index];
    if (!channel.has_values || channel.is_partial) continue;
    best = std::min(best, channel.metric);
    is_only_listed = false;
  }
  Spans all;
  Spans assigned;
  std::map<std::string, Spans> owned;
  for (const std::size_t index : gpu.channels) {
    const Channel& channel = channels_[index];
    if (channel.metric > std::max(best, Metric::memory_mib)) continue;
    const OccupancyTimeline& timeline = is_timed ? channel.timed : channel.untimed;
    timeline.append_to(all.known, all.occupied);
    if (channel.owner.empty()) continue;
    for (Spans* spans : {&assigned, &owned[channel.owner]})
      timeline.append_to(spans->known, spans->occupied);
  }
  const Usage usage = all.merge_and_measure();
  totals.report.gpus.push_back({.name = gpu.name, .model = gpu.model, .usage = usage});
  if (usage.known == 0) return;
  totals.report.all += usage;
  totals.report.assigned += assigned.merge_and_measure();
  if (is_timed || !totals.report.has_hours) totals.counts.add(all.known, all.occupied);
  ++(is_only_listed ? totals.only_listed : totals.gpus_by_evidence[best]);
  for (auto& [name, spans] : owned) {
    const Usage own = spans.merge_and_measure();
    if (own.known == 0) continue;
    FleetReport::Row& owner = totals.owners[name];
    owner.name = name;
    owner.usage += own;
    ++owner.gpus;
  }
}

// Returns a metric's mean over the fleet. Each GPU is weighted by how long it was seen, however
// many series repeat it.
std::optional<double> UsageCounter::mean_of(Metric metric, const FleetReport& report) const {
  Mean mean;
  for (std::size_t i = 0; i < gpus_.size(); ++i) {
    const auto [sum, weight] = gpus_[i].means[index_of(metric)];
    const auto seen = static_cast<double>(report.gpus[i].usage.known);
    if (weight > 0) mean = {mean.sum + (seen * sum / weight), mean.weight + seen};
  }
  return mean.weight > 0 ? std::optional(mean.sum / mean.weight) : std::nullopt;
}

FleetReport UsageCounter::finish() && {
  const Time step = has_timed_ ? usual_step() : 0;
  for (Channel& channel : channels_) {
    channel.timed.finish(std::max<Time>(1, step));
    channel.untimed.finish(1);
  }
  Totals totals{.counts = GpuCounts(step == 0)};
  FleetReport& report = totals.report;
  report.has_hours = step > 0;
  std::erase_if(gpus_, [](const Gpu& gpu) { return !gpu.is_seen; });
  for (const Gpu& gpu : gpus_) {
    count(gpu, true, totals);
    if (report.gpus.back().usage.known > 0) continue;
    report.gpus.pop_back();
    count(gpu, false, totals);
  }
  report.utilization = mean_of(Metric::utilization, report);
  report.sm_activity = mean_of(Metric::sm_activity, report);
  report.sm_occupancy = mean_of(Metric::sm_occupancy, report);
  if (const auto mean = report.all.occupancy()) report.peak = std::max(*mean, totals.counts.peak());
  if (report.has_hours && !totals.counts.empty()) {
    const Span period = totals.counts.period();
    report.period = period;
    report.unknown = std::max<Time>(
        0, (std::ssize(report.gpus) * (period.end - period.start)) - report.all.known);
    report.history = totals.counts.history();
  }
  for (auto& owner : totals.owners) report.owners.push_back(std::move(owner.second));
  std::ranges::stable_sort(report.owners, std::greater(), [](const FleetReport::Row& row) {
    return row.usage.known - row.usage.occupied;
  });

  for (const auto& [metric, gpus] : totals.gpus_by_evidence) {
    if (metric == Metric::processes) continue;
    const std::string evidence =
        metric == Metric::memory_mib
            ? fmt::format("over {:g} MiB of memory in use", options_.idle_mib)
            : fmt::format("{} above 0, which misses a process that is waiting",
                          metric_names.at(index_of(metric)));
    report.inferred.push_back(
        fmt::format("for {} of {} GPUs no processes are listed, so a process was inferred from {}",
                    gpus, report.gpus.size(), evidence));
  }
  const auto warn = [&](std::int64_t count, const std::string& text) {
    if (count > 0) report.warnings.push_back(fmt::format("{}: {}", text, count));
  };
  warn(totals.only_listed,
       "--query-compute-apps shows a GPU only while it has a process, which overstates occupancy. "
       "Add --query-gpu with its uuid column. GPUs seen only there");
  if (has_untimed_ && step > 0)
    report.warnings.emplace_back(
        "beside logs that have times, a sample without one counts for a second, and only if its "
        "GPU is in no such log");
  warn(blanks_, "values that are marked as missing count as unknown");
  for (const auto& [metric, seen] : impossible_) {
    warn(seen.first, fmt::format("values of {} that are out of range, such as {:g}, were left out",
                                 metric_names.at(index_of(metric)), seen.second));
  }
  return std::move(report);
}

}  // namespace infill::fleet
