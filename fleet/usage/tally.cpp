#include "fleet/usage/tally.hpp"

#include <infill/error.hpp>

#include "fleet/usage/findings.hpp"
#include "fleet/usage/gpu_counts.hpp"
#include "fleet/usage/history.hpp"
#include "fleet/usage/owners.hpp"
#include "fleet/usage/sharing.hpp"

namespace infill::fleet {
namespace {

Activity activity_of(const Means& means) {
  const auto mean = [&](Metric metric) { return means.at(index_of(metric)).value(); };
  return {mean(Metric::utilization), mean(Metric::engine_activity), mean(Metric::sm_activity),
          mean(Metric::sm_occupancy)};
}

// Returns the span from the first sample of any GPU to the last. Snapshots are left out.
Span extent_of(const SampleStore& store) {
  std::optional<Span> all;
  for (const SampleStore::Gpu& gpu : store.gpus()) {
    if (gpu.extent) all = hull(all, *gpu.extent);
  }
  return all.value_or(Span{});
}

// Sums up one holder's pieces.
struct HolderSums {
  Usage usage;
  // These times are on the clock, whatever the holder's share of the GPU.
  Time held = 0;
  Time wasted = 0;
  Time wasted_lately = 0;  // The wasted time since it last worked.
  Time last_seen = 0;
  std::optional<Time> last_active;
  bool was_idle = false;

  void add(const GpuHistory::Piece& piece, Span span) {
    const double time = piece.share * static_cast<double>(span.length());
    const State state = state_of(piece.doing);
    usage.seen += time;
    usage.states[state] += time;
    if (piece.has_process) usage.occupied += time;
    if (piece.doing == Doing::unjudged) usage.unjudged += time;
    if (piece.doing == Doing::active) last_active = span.end;
    last_seen = span.end;
    held += span.length();
    // A sample that lacks its activity, as a cut-off last one does, does not wake an idle process.
    if (piece.doing == Doing::unjudged && was_idle) return;
    was_idle = state == State::held_idle;
    const bool is_waste = was_idle || state == State::unused;
    wasted += is_waste ? span.length() : 0;
    wasted_lately = is_waste ? wasted_lately + span.length() : 0;
  }

  // Returns for how long the holder has not used the GPU, or 0 if that is too short to ask for it
  // back. `gpu_seen` is the time for which the logs show the GPU.
  [[nodiscard]] Time spare_for(Time idle_after, Time gpu_seen) const {
    // An hour's pause after days of work is no reason to give a GPU back.
    const bool has_stopped =
        wasted_lately >= std::max(idle_after, std::min(24 * one_hour, held / 4));
    // A pod that is still starting has wasted all of its time too, so that time must be long. In a
    // log that is too short for that, half of the log is enough.
    const bool is_hardly_used =
        wasted >= std::min(idle_after, gpu_seen / 2) && 10 * wasted >= 9 * held;
    return has_stopped || is_hardly_used ? wasted_lately : 0;
  }
};

// Builds the report for one period, a GPU at a time.
class PeriodTally {
 public:
  PeriodTally(const SampleStore& store, const TallyOptions& options, Span period)
      : store_(store), options_(options), period_(period), counts_(!store.has_hours()) {
    report_.has_hours = store.has_hours();
    report_.has_prices = options.price_of != nullptr;
    report_.has_dates = store.has_timed();
  }

  // Adds a GPU's row and returns it, unless all of the GPU's samples lie in another period.
  GpuRow* add(const SampleStore::Gpu& gpu, const GpuHistory& history, const MemoryUse& memory) {
    GpuRow row{.device = gpu.device, .peak_mib = memory.highest_mib, .total_mib = memory.total_mib};

    const Time last_seen = add_stretches(history, row.usage);
    if (row.usage.seen == 0 && period_ != all_time) return nullptr;
    const std::optional<double> price =
        options_.price_of ? options_.price_of(gpu.device.model) : std::nullopt;

    std::vector<HolderSums> sums(history.holders.size());
    for (const GpuHistory::Piece& piece : history.pieces) {
      const Span span = piece.span.within(period_);
      if (span.length() == 0) continue;
      if (piece.doing != Doing::free || history.holders[piece.holder].owner != nullptr)
        sums[piece.holder].add(piece, span);
      const double time = piece.share * static_cast<double>(span.length());
      row.usage.states[state_of(piece.doing)] += time;
      if (piece.doing == Doing::unjudged) row.usage.unjudged += time;
    }
    row.usage.set_costs(price);
    report_.all += row.usage;
    for (std::size_t i = 0; i < sums.size(); ++i) {
      row.last_active = std::max(row.last_active, sums[i].last_active);
      add_holding(history.holders[i], sums[i], row.usage.seen, last_seen, price);
    }
    count_instances(gpu, history, row.usage.seen);

    if (gpu.extent || !store_.has_timed() || !report_.has_hours)
      counts_.add(history.stretches, period_);
    const Means means = mean_activity(store_, gpu, period_);
    row.activity = activity_of(means);
    for (std::size_t i = 0; i < metric_count; ++i) means_.at(i) += means.at(i);
    return &report_.gpus.emplace_back(std::move(row));
  }

  FleetReport finish() && {
    report_.activity = activity_of(means_);
    if (const auto mean = report_.all.occupancy()) report_.peak = std::max(*mean, counts_.peak());
    if (report_.has_hours) report_.period = counts_.period();
    if (report_.period) {
      const auto whole = static_cast<double>(std::ssize(report_.gpus) * report_.period->length());
      report_.unknown = std::max(0.0, whole - report_.all.seen);
    }
    if (report_.has_hours) report_.sharing = find_sharing(report_.gpus);
    report_.owners = roll_up(holdings_, &Owner::name, report_, options_.idle_after);
    report_.workloads = roll_up(holdings_, &Owner::workload, report_, options_.idle_after);
    report_.namespaces = roll_up(holdings_, &Owner::space, report_, options_.idle_after);
    for (const auto& [profile, count] : mig_)
      report_.mig.push_back({profile, count.instances, count.free});
    return std::move(report_);
  }

 private:
  // Adds the time for which the GPU was seen, occupied and assigned. Returns when it was last seen.
  Time add_stretches(const GpuHistory& history, Usage& usage) {
    Time last_seen = 0;
    for (const GpuHistory::Stretch& stretch : history.stretches) {
      const Span span = stretch.span.within(period_);
      if (span.length() == 0) continue;
      const auto length = static_cast<double>(span.length());
      usage.seen += length;
      if (stretch.is_occupied) usage.occupied += length;
      if (stretch.is_assigned) report_.assigned.seen += length;
      if (stretch.is_assigned_and_occupied) report_.assigned.occupied += length;
      last_seen = span.end;
    }
    return last_seen;
  }

  void add_holding(GpuHistory::Holder holder, HolderSums sums, double gpu_seen, Time gpu_last_seen,
                   std::optional<double> price) {
    if (sums.usage.seen == 0) return;
    sums.usage.set_costs(price);
    holdings_.push_back(
        {.gpu = report_.gpus.size(),
         .part = holder.part,
         .owner = holder.owner,
         .usage = sums.usage,
         .last_seen = sums.last_seen,
         .last_active = sums.last_active,
         // A log's last scrape may lack some series.
         .has_ended = gpu_last_seen - sums.last_seen > 3 * store_.usual_step() / 2,
         .spare_for = sums.spare_for(options_.idle_after, static_cast<Time>(gpu_seen))});
  }

  void count_instances(const SampleStore::Gpu& gpu, const GpuHistory& history, double gpu_seen) {
    if (gpu.parts.size() == 1) return;
    std::vector<Time> counted_until(gpu.parts.size());
    for (const GpuHistory::Piece& piece : history.pieces) {
      const std::uint32_t part = history.holders[piece.holder].part;
      // The pieces of those who share an instance overlap, and the instance counts once.
      const Span span = piece.span.within(period_).within({counted_until[part], all_time.end});
      if (part == 0 || span.length() == 0) continue;
      counted_until[part] = span.end;
      MigCount& count = mig_[gpu.parts[part].profile];
      count.instances += static_cast<double>(span.length()) / gpu_seen;
      if (piece.doing == Doing::free) count.free += static_cast<double>(span.length()) / gpu_seen;
    }
  }

  const SampleStore& store_;
  const TallyOptions& options_;
  Span period_;
  FleetReport report_;
  GpuCounts counts_;
  Means means_{};
  std::vector<Holding> holdings_;
  std::map<std::string, MigCount> mig_;
};

}  // namespace

std::vector<FleetReport> tally(const SampleStore& store, const TallyOptions& options) {
  std::vector<PeriodTally> periods = {{store, options, all_time}};
  if (const std::optional<Time> split = store.options().split) {
    periods.emplace_back(store, options, Span{all_time.start, *split});
    periods.emplace_back(store, options, Span{*split, all_time.end});
  }
  const Span extent = extent_of(store);
  std::vector<ByState> chart;
  Findings findings;
  for (const SampleStore::Gpu& gpu : store.gpus()) {
    if (!gpu.is_seen) continue;
    const GpuHistory history = history_of(store, gpu, options.idle_after);
    const MemoryUse memory = memory_use(gpu);
    GpuRow& row = *periods[0].add(gpu, history, memory);
    findings.add(gpu, history, row, memory);
    if (store.has_hours() && gpu.extent) row.strip = add_to_history(chart, extent, history);
    for (PeriodTally& period : std::span(periods).subspan(1)) period.add(gpu, history, memory);
  }
  if (findings.suggests_wrong_zone() && !options.knows_zone) {
    throw InputError(
        "two logs of the same GPU disagree on when its memory was in use. nvidia-smi logs local "
        "time, so give the zone of its machine, like --zone America/Los_Angeles or --zone UTC");
  }

  std::vector<FleetReport> reports;
  reports.reserve(periods.size());
  for (PeriodTally& period : periods) reports.push_back(std::move(period).finish());
  reports[0].history = std::move(chart);
  reports[0].warnings = store.warnings();
  findings.explain(reports[0], store.options().idle_mib, options.idle_after);
  return reports;
}

}  // namespace infill::fleet
