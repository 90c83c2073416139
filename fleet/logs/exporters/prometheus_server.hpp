#pragma once

#include <functional>
#include <string>

#include "fleet/logs/log_reader.hpp"

namespace infill::fleet {

/// The environment variable that holds the token for Prometheus.
inline constexpr const char* token_variable = "INFILL_PROMETHEUS_TOKEN";

struct PrometheusQuery {
  std::string url;
  std::string token{};
  Span period{};
  Time step = one_minute;
};

/// Asks a Prometheus server for the exporters' metrics, a page at a time, and reads its replies.
/// @throws InputError with the cause, if the server gives an error or no samples.
void read_prometheus(const PrometheusQuery& query, LogReader& reader,
                     const std::function<void(double)>& progress = {});

}  // namespace infill::fleet
