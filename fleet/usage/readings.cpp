#include "fleet/usage/readings.hpp"

#include <map>

#include "fleet/samples/mig.hpp"
#include "profiler/cards/listed_cards.hpp"

namespace infill::fleet {
namespace {

using Channel = SampleStore::Channel;

// At `time`, a series begins or ceases to have samples.
struct Edge {
  Time time;
  const Channel* channel;
  bool begins;
};

bool is_owned(const Channel& channel) {
  return channel.owner != nullptr && !channel.owner->is_only_label();
}

void add_edges(const SampleStore& store, const Channel& channel, Span period,
               std::vector<Edge>& edges) {
  const std::size_t first = edges.size();
  store.for_each_run(channel, [&](Span whole, Level /*level*/) {
    const Span span = whole.within(period);
    if (span.length() == 0) return;
    if (edges.size() > first && edges.back().time == span.start) {
      edges.back().time = span.end;
    } else {
      edges.insert(edges.end(), {{span.start, &channel, true}, {span.end, &channel, false}});
    }
  });
}

std::optional<double> mean_in(const Channel& channel, Span period) {
  Mean mean;
  if (period.start == all_time.start) mean += channel.means[0];
  if (period.end == all_time.end) mean += channel.means[1];
  return mean.value();
}

// Returns the mean of one metric of one GPU or MIG instance, from all of its series. Three pods on
// a GPU at 90% may each have a series that shows 90%, so owners' series are averaged and not added.
// Where a series without an owner overlaps them, there are two cases:
// - It is the GPU's total, 90%, and each pod's series is that pod's share, 30%. The total holds.
// - It is the free GPU's old series, 0%, which Prometheus repeats for 5 minutes after a pod has
//   started, or the other way round. The newer series holds.
// A total is never less than a share, so the second case shows where, over all the overlaps, the
// series without an owner has much less activity than the owners' have.
Mean mean_of_series(std::vector<Edge> edges, Span period) {
  // Of two series that begin together, an owner's counts as the newer.
  std::ranges::stable_sort(edges, {},
                           [](Edge edge) { return std::pair(edge.time, is_owned(*edge.channel)); });
  Mean if_total;
  Mean if_replaced;
  double unowned_sum = 0;
  double overlapping_sum = 0;  // The owners' activity while there is a series without an owner.
  std::vector<const Channel*> present;  // These are in the order in which they began.
  for (std::size_t i = 0; i + 1 < edges.size(); ++i) {
    if (edges[i].begins) {
      present.push_back(edges[i].channel);
    } else {
      present.erase(std::ranges::find(present, edges[i].channel));
    }
    std::array<Mean, 2> now{};  // The series without an owner, and those with one.
    std::size_t newest = 0;
    for (const Channel* channel : present) {
      const std::optional<double> mean = mean_in(*channel, period);
      if (!mean) continue;
      newest = is_owned(*channel) ? 1 : 0;
      now.at(newest).add(*mean, 1);
    }
    const std::optional<double> of_newest = now.at(newest).value();
    if (!of_newest) continue;
    const auto length = static_cast<double>(edges[i + 1].time - edges[i].time);
    const std::optional<double> unowned = now[0].value();
    if_total.add(unowned.value_or(*of_newest), length);
    if_replaced.add(*of_newest, length);
    if (!unowned) continue;
    unowned_sum += *unowned * length;
    overlapping_sum += now[1].value().value_or(0) * length;
  }
  // Totals and shares are sampled apart, so a total may seem to be as little as half a share.
  return 2 * unowned_sum >= overlapping_sum ? if_total : if_replaced;
}

}  // namespace

Means mean_activity(const SampleStore& store, const SampleStore::Gpu& gpu, Span period) {
  std::map<std::pair<Metric, std::uint32_t>, std::vector<Edge>> edges;
  for (const Channel* channel : gpu.channels) {
    if (is_activity(channel->metric) && channel->metric != Metric::other_activity)
      add_edges(store, *channel, period, edges[{channel->metric, channel->part}]);
  }
  Means means{};
  for (auto& [key, own] : edges) {
    const auto [metric, part] = key;
    const double share = part == 0 ? 1
                                   : 1.0 * slices_of_profile(gpu.parts[part].profile) /
                                         slices_of_card(gpu.device.model);
    const Mean mean = mean_of_series(std::move(own), period);
    means.at(index_of(metric)) += {mean.sum * share, mean.weight * share};
  }
  return means;
}

MemoryUse memory_use(const SampleStore::Gpu& gpu) {
  MemoryUse use;
  std::optional<double> most_free;
  const auto raise = [](std::optional<double>& most, double value) {
    most = std::max(most.value_or(value), value);
  };
  for (const Channel* channel : gpu.channels) {
    if (channel->part != 0 || channel->highest < 0) continue;
    if (channel->metric == Metric::total_mib) raise(use.total_mib, channel->highest);
    if (channel->metric == Metric::free_mib) raise(most_free, channel->highest);
    if (channel->metric != Metric::used_mib) continue;
    raise(use.highest_mib, channel->highest);
    use.lowest_mib = std::min<double>(use.lowest_mib.value_or(channel->lowest), channel->lowest);
  }
  if (!use.total_mib && most_free && use.lowest_mib) use.total_mib = *most_free + *use.lowest_mib;
  if (use.total_mib) return use;
  if (const ListedCard* const card = card_meant_by(gpu.device.model))
    use.total_mib = static_cast<double>(card->gpu.memory) / MiB;
  return use;
}

}  // namespace infill::fleet
