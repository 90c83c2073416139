#pragma once

#include <span>
#include <string_view>

#include "base/input/prometheus_reply.hpp"
#include "fleet/logs/log_reader.hpp"

// What the metrics of dcgm-exporter and nvidia_gpu_exporter mean.

namespace infill::fleet {

struct KnownMetric {
  std::string_view name;
  /// This is nullopt for a metric whose labels only describe a GPU.
  std::optional<Metric> metric;
  double scale = 1;  ///< The factor that converts its values to the metric's unit.
};

/// Returns all the metrics that infill reads. Those that describe a GPU come first.
[[nodiscard]] std::span<const KnownMetric> known_metrics() noexcept;

/// Returns the known metric of this name, or null.
[[nodiscard]] const KnownMetric* find_metric(std::string_view name) noexcept;

/// An open series of an exporter: its handle in the store, and the factor for its values.
struct ExportedSeries {
  std::size_t handle = 0;
  double scale = 1;
};

/// Opens the series that has these labels. `step` is the time between its samples, or 0 if that is
/// unknown. Returns nullopt for a series whose values say nothing.
/// @throws InputError if the labels do not name a GPU.
[[nodiscard]] std::optional<ExportedSeries> open_exported(const KnownMetric& metric,
                                                          const Labels& labels, LogReader& reader,
                                                          Time step = 0);

}  // namespace infill::fleet
