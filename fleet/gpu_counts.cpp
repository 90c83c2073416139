#include "fleet/gpu_counts.hpp"

#include <algorithm>

namespace infill::fleet {

void GpuCounts::add(const std::vector<Span>& known, const std::vector<Span>& occupied) {
  auto covering = known.begin();
  Time before = 0;  // The total length of the known spans before `covering`.
  const auto mark = [&](Span span, int Counts::* count) {
    for (; covering->end < span.end; ++covering) before += covering->end - covering->start;
    const Time shift = has_snapshots_ ? before - covering->start : 0;
    ++(changes_[span.start + shift].*count);
    --(changes_[span.end + shift].*count);
  };
  for (const Span span : known) mark(span, &Counts::known);
  covering = known.begin();
  before = 0;
  for (const Span span : occupied) mark(span, &Counts::occupied);
}

template <class Visit>
void GpuCounts::for_each_stretch(Visit visit) const {
  Counts counts;
  Time since = 0;
  for (const auto& [time, change] : changes_) {
    if (counts.known > 0) visit(Span{since, time}, counts);
    counts = {counts.known + change.known, counts.occupied + change.occupied};
    since = time;
  }
}

double GpuCounts::peak() const {
  int most = 0;
  for_each_stretch([&](Span /*span*/, Counts counts) { most = std::max(most, counts.known); });
  double peak = 0;
  for_each_stretch([&](Span /*span*/, Counts counts) {
    if (2 * counts.known > most) peak = std::max(peak, 1.0 * counts.occupied / counts.known);
  });
  return peak;
}

std::vector<std::pair<Time, double>> GpuCounts::history() const {
  constexpr Time parts = 300;
  const Span whole = period();
  const Time width = (whole.end - whole.start + parts - 1) / parts;
  // Maps each part's start to its known and its occupied GPU-seconds.
  std::map<Time, std::pair<Time, Time>> sums;
  for_each_stretch([&](Span span, Counts counts) {
    for (Time start = span.start - ((span.start - whole.start) % width); start < span.end;
         start += width) {
      const Time length = std::min(span.end, start + width) - std::max(span.start, start);
      sums[start].first += length * counts.known;
      sums[start].second += length * counts.occupied;
    }
  });
  std::vector<std::pair<Time, double>> history;
  history.reserve(sums.size());
  for (const auto& [start, sum] : sums)
    history.emplace_back(start, static_cast<double>(sum.second) / static_cast<double>(sum.first));
  return history;
}

}  // namespace infill::fleet
