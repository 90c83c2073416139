#pragma once

#include <map>

#include "fleet/logs/log_reader.hpp"

namespace infill::fleet {

using Labels = std::map<std::string, std::string>;

/// One of dcgm-exporter's series, opened.
struct DcgmSeries {
  std::size_t handle = 0;
  double scale = 1;
};

/// None for a metric that says nothing of use.
/// @throws InputError if its labels do not name a GPU.
[[nodiscard]] std::optional<DcgmSeries> open_dcgm(std::string_view name, const Labels& labels,
                                                  LogReader& reader);

}  // namespace infill::fleet
