#pragma once

#include <functional>
#include <map>
#include <span>
#include <string>

#include "base/input/input_file.hpp"

namespace infill {

using Labels = std::map<std::string, std::string, std::less<>>;

/// One series in a reply of Prometheus's query or query_range.
struct PrometheusSeries {
  struct Sample {
    double seconds = 0;  ///< The seconds since 1970.
    double value = 0;    ///< The value, which may be NaN or infinite.
  };

  Labels labels;  ///< The labels, with the metric's name as `__name__`.
  std::span<const Sample> samples;
  bool is_range = false;  ///< Whether the query was for a period, and not for one moment.
  std::size_t reply = 0;  ///< The number of replies before this series' own in the file.
};

/// Reads every reply in a file, which may hold several, one after another. Only one series is in
/// memory at a time. `warn` gets the warnings that Prometheus gave, if it is set.
/// @throws InputError for other JSON, and for a reply that reports an error.
void read_prometheus_replies(InputFile& input,
                             const std::function<void(const PrometheusSeries&)>& visit,
                             const std::function<void(const std::string&)>& warn = {});

}  // namespace infill
