#pragma once

#include "cli/options/options.hpp"
#include "cli/options/prices.hpp"
#include "fleet/logs/exporters/prometheus_server.hpp"
#include "fleet/logs/log_reader.hpp"
#include "fleet/usage/tally.hpp"

namespace infill::cli {

/// The options of `fleet`, checked and converted.
struct FleetOptions {
  /// @throws InputError
  explicit FleetOptions(const Options& options);

  PriceList prices;
  fleet::ReadOptions read;
  fleet::StoreOptions store;
  fleet::TallyOptions tally;
  std::optional<fleet::PrometheusQuery> prometheus;
};

}  // namespace infill::cli
