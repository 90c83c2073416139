// Reads the exporters' series in replies of Prometheus's query and query_range.

#include <infill/error.hpp>

#include "fleet/logs/exporters/metrics.hpp"
#include "fleet/logs/exporters/pods.hpp"
#include "fleet/logs/formats.hpp"

namespace infill::fleet {
namespace {

Time step_of(const PrometheusSeries& series) {
  std::vector<Time> times;
  for (const auto& sample : series.samples.first(std::min<std::size_t>(16, series.samples.size())))
    times.push_back(time_at(sample.seconds));
  return median_step(std::move(times));
}

}  // namespace

void read_replies(InputFile& input, LogReader& reader, std::string_view metric, Time step) {
  // All series of one reply have the query's step, so one with a longer step has holes.
  std::size_t reply = 0;
  Time shortest = 0;
  const auto read_series = [&](const PrometheusSeries& series) {
    const std::string name = first_of(series.labels, {"__name__"});
    if (name.empty() && metric.empty()) {
      throw InputError(
          "a series has lost its name. Query the exporter's metrics without functions or sums");
    }
    const KnownMetric* const known = find_metric(name.empty() ? metric : name);
    if (known == nullptr) return;
    if (std::exchange(reply, series.reply) != series.reply) shortest = 0;
    if (const Time own = step_of(series); own > 0 && (shortest == 0 || own < shortest))
      shortest = own;
    const std::optional<ExportedSeries> open =
        open_exported(*known, series.labels, reader, step > 0 ? step : shortest);
    if (!open) return;
    SampleStore& store = reader.store();
    for (const auto& [seconds, value] : series.samples)
      store.add(open->handle, {time_at(seconds)}, value * open->scale);
  };
  read_prometheus_replies(input, read_series, [&](const std::string& text) {
    reader.warn("Prometheus warns: " + text);
  });
}

}  // namespace infill::fleet
