#include "fleet/usage/findings.hpp"

#include <fmt/format.h>

#include "base/text.hpp"

namespace infill::fleet {

void Findings::Examples::add_if(bool holds, const std::string& name) {
  if (holds && count++ == 0) first = (name.starts_with("GPU-") ? "" : "GPU ") + printable(name, 60);
}

void Findings::add(const SampleStore::Gpu& gpu, const GpuHistory& history, const GpuRow& row,
                   const MemoryUse& memory) {
  const Usage& usage = row.usage;
  if (usage.seen == 0) return;
  const std::string& name = gpu.device.id;
  // Series are not sampled at quite the same moment, so a rare contradiction means nothing.
  const auto is_frequent = [&](Finding finding) {
    return static_cast<double>(history.time_of(finding)) > usage.seen / 20;
  };
  const bool has_full_list = gpu.evidence == Metric::processes;
  from_memory_.add_if(!has_full_list && history.time_of(Finding::from_memory) > 0, name);
  from_activity_.add_if(history.time_of(Finding::from_activity) > 0, name);
  reserved_.add_if(gpu.reserved_mib > 0, name);
  hidden_.add_if(is_frequent(Finding::hidden_process), name);
  stray_.add_if(is_frequent(Finding::stray_activity), name);
  disagreeing_.add_if(
      gpu.has_local_times && gpu.has_zoned_times && is_frequent(Finding::logs_disagree), name);
  only_listed_.add_if(std::ranges::all_of(gpu.channels, &SampleStore::Channel::is_partial), name);
  unjudged_.add_if(usage.unjudged > usage.seen / 20, name);
  if (!has_full_list && usage.occupied == usage.seen && usage.states[State::held_idle] > 0 &&
      memory.lowest_mib && *memory.lowest_mib <= most_unexplained_mib) {
    Floor& floor = floors_[*memory.lowest_mib];
    floor.gpus.add_if(true, name);
    floor.lacks_owner |= std::ranges::all_of(history.holders, [](GpuHistory::Holder holder) {
      return holder.owner == nullptr || holder.owner->is_only_label();
    });
  }
  if (std::isnan(usage.wasted_cost + usage.free_cost))
    unpriced_.insert(gpu.device.model.empty() ? "GPUs of unknown model" : gpu.device.model);
}

void Findings::explain(FleetReport& report, double idle_mib, Time idle_after) const {
  const auto infer = [&](const Examples& gpus, const std::string& text) {
    if (gpus.count > 0)
      report.inferred.push_back(
          fmt::format("for {} of {} GPUs {}", gpus.count, report.gpus.size(), text));
  };
  infer(from_memory_, fmt::format("no processes are listed, so a process was inferred from over "
                                  "{:g} MiB of memory in use",
                                  idle_mib));
  infer(reserved_,
        "the memory that unassigned GPUs of their model show was taken to be the driver's own");
  infer(from_activity_,
        "no processes are listed, so a process was inferred from activity, which misses a process "
        "that is waiting");
  if (report.has_hours) {
    infer(unjudged_,
          "no activity is logged, so every process counts as working. To find idle ones, log "
          "utilisation or, under MIG, engine activity");
  }
  // Each snapshot counts for a second, so more time than that means a series of them.
  if (!report.has_hours &&
      report.all.seen > static_cast<double>(std::ssize(report.gpus) * one_second)) {
    report.inferred.emplace_back(
        "the samples have no times or are over an hour apart, so they are snapshots. For hours and "
        "advice, give the time between them, like --interval 2h");
  }
  if (report.period && report.period->length() < idle_after) {
    report.inferred.emplace_back(
        "the logs are shorter than --idle-after, so every process counts as working");
  }

  const auto warn = [&](const Examples& gpus, const std::string& text) {
    if (gpus.count == 0) return;
    report.warnings.push_back(
        fmt::format("{}{}: {}", gpus.first,
                    gpus.count > 1 ? fmt::format(" and {} more", gpus.count - 1) : "", text));
  };
  warn(hidden_,
       "memory is in use, but no user's process is listed. The process list is hidden, as it is "
       "inside a container or behind MPS on an old card, so this counts as occupied");
  warn(stray_,
       "there is activity, but no user's process, so this counts as "
       "unoccupied. A desktop or a driver without persistence mode shows such activity");
  warn(disagreeing_,
       "two logs disagree on when its memory was in use. Check --zone and the clocks");
  warn(only_listed_,
       "--query-compute-apps shows a GPU only while it has a process, which overstates occupancy. "
       "Add a log of --query-gpu with its uuid column");
  Examples doubtful;
  double most_mib = 0;
  for (const auto& [mib, floor] : floors_) {
    // An amount that only one pod or job shows is most likely its own.
    if (floor.gpus.count < 2 && !floor.lacks_owner) continue;
    doubtful = {doubtful.count + floor.gpus.count, floor.gpus.first};
    most_mib = mib;
  }
  warn(doubtful,
       fmt::format("up to {0:g} MiB of memory is never freed, which counts as an idle process. If "
                   "the driver or a desktop holds it, give --idle-memory {1:g}Mi",
                   most_mib, std::ceil(most_mib) + reserved_slack_mib));
  if (!report.has_prices) return;
  for (const std::string& model : unpriced_) {
    report.warnings.push_back(
        fmt::format("--price: there is none for {}, so the costs that include it are unknown",
                    printable(model, 60)));
  }
}

}  // namespace infill::fleet
