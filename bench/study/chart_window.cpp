#include "bench/study/chart_window.hpp"

#include <algorithm>
#include <numeric>

namespace infill {
namespace {

// Returns the shortest interval that has an arrival from each stream that has any. Of those that
// are no longer than `enough`, it takes the first from `middle` on.
Interval with_every_tenant(std::vector<ArrivalStream> streams, Duration middle, Duration enough) {
  std::erase_if(streams, [](ArrivalStream copy) { return copy.next() == Duration::max(); });
  if (streams.empty()) return {middle, middle};
  std::vector<Duration> times(streams.size());
  std::ranges::transform(streams, times.begin(), &ArrivalStream::next);
  Interval best{Duration{}, Duration::max()};
  while (true) {
    const auto [first, last] = std::ranges::minmax_element(times);
    if (*last == Duration::max()) return best;
    if (*last - *first <= std::max(enough, best.end - best.start)) best = {*first, *last};
    if (best.start >= middle && best.end - best.start <= enough) return best;
    *first = streams[static_cast<std::size_t>(first - times.begin())].next();
  }
}

}  // namespace

Interval chart_window(const Scenario& scenario, std::span<const Participant> participants,
                      std::vector<Micros> times) {
  std::vector<ArrivalStream> streams;
  for (const Participant& who : participants) {
    if (const std::optional<Arrivals>& arrivals = scenario.tenants[who.tenant].arrivals)
      streams.emplace_back(*arrivals, scenario.duration, scenario.seed, who.tenant, 1,
                           who.playback);
  }
  std::ranges::sort(times);
  const Duration middle = scenario.duration / 2;
  const auto usual =
      std::chrono::ceil<Duration>(std::min<Micros>(middle, 24 * times[(times.size() - 1) / 2]));
  // Even in turn, the last tenant to arrive has the card within two requests of each of the others.
  const auto round = std::chrono::ceil<Duration>(2 * std::reduce(times.begin(), times.end()));
  const Interval arrivals = with_every_tenant(std::move(streams), middle, usual);
  return {arrivals.start, std::max(arrivals.start + usual, arrivals.end + round)};
}

}  // namespace infill
