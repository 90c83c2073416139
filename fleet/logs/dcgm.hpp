#pragma once

#include <map>

#include "fleet/logs/log_reader.hpp"

namespace infill::fleet {

using Labels = std::map<std::string, std::string>;

/// An open series of dcgm-exporter: its handle, and the factor that converts its values to the
/// metric's unit.
struct DcgmSeries {
  std::size_t handle = 0;
  double scale = 1;
};

/// Opens the series with this metric name and these labels. Returns nullopt for a metric that
/// infill does not use.
/// @throws InputError if the labels do not name a GPU.
[[nodiscard]] std::optional<DcgmSeries> open_dcgm(std::string_view name, const Labels& labels,
                                                  LogReader& reader);

}  // namespace infill::fleet
