#include "fleet/usage/gpu_counts.hpp"

namespace infill::fleet {

void GpuCounts::add(std::span<const GpuHistory::Stretch> stretches, Span period) {
  Time lined_up = 0;
  // Times only rise, so the entry after the last one is a good guess at where the next belongs.
  auto last = changes_.end();
  const auto change = [&](Time time, int seen, int occupied) {
    if (last == changes_.end() || last->first != time)
      last = changes_.try_emplace(last == changes_.end() ? last : std::next(last), time);
    last->second = {last->second.seen + seen, last->second.occupied + occupied};
  };
  for (const GpuHistory::Stretch& stretch : stretches) {
    Span span = stretch.span.within(period);
    if (span.length() == 0) continue;
    if (has_snapshots_) span = {lined_up, lined_up + span.length()};
    lined_up = span.end;
    change(span.start, 1, stretch.is_occupied ? 1 : 0);
    change(span.end, -1, stretch.is_occupied ? -1 : 0);
  }
}

double GpuCounts::peak() const {
  const auto for_each_moment = [&](auto visit) {
    Counts counts;
    for (const auto& [time, change] : changes_) {
      counts = {counts.seen + change.seen, counts.occupied + change.occupied};
      visit(counts);
    }
  };
  int most = 0;
  for_each_moment([&](Counts counts) { most = std::max(most, counts.seen); });
  double peak = 0;
  for_each_moment([&](Counts counts) {
    if (2 * counts.seen > most) peak = std::max(peak, 1.0 * counts.occupied / counts.seen);
  });
  return peak;
}

}  // namespace infill::fleet
