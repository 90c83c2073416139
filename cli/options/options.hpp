#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <infill/profile.hpp>

#include "profiler/cards/device_file.hpp"

namespace infill::cli {

/// Holds the parsed command line. Each command accepts only some of these options, and
/// command_line.cpp gives the flag and the help text of each.
struct Options {
  std::vector<std::string> files;
  std::vector<std::string> program;
  std::vector<std::string> policies;
  std::vector<std::string> prices;
  std::string output;
  std::string trace;
  std::string csv;
  std::string html;
  std::string profiles;
  std::vector<std::string> host;
  std::string lanes = "proved";
  std::string fit;
  std::string device;
  std::string range;
  std::string compare;
  std::string delay;
  std::string duration;
  std::string limit = "15s";
  std::string proof;
  std::optional<int> gpu;
  std::optional<std::int64_t> seed;
  std::optional<std::size_t> seeds;
  std::size_t top = 20;
  std::string completion_delay;
  double profile_error = 0;
  double interference = 1;
  bool unprofiled = false;
  bool tune = false;
  bool goodput = false;
  bool sweep = false;
  bool pairs = false;
  std::optional<std::size_t> mixes;
  bool tiny = false;
  bool no_predict = false;
  bool serve = false;
  bool json = false;
  bool force = false;

  // Only `run` and `daemon` have these options.
  std::optional<std::string> name;
  std::optional<std::string> p99;
  std::optional<double> weight;
  std::optional<std::string> group;
  std::optional<std::string> guarantee;
  std::optional<std::string> memory_limit;
  std::optional<std::string> metrics;
  bool on_demand = false;

  // Only `plan` has these options.
  std::vector<std::string> devices;
  std::string currency = "$";
  std::string memory;
  std::optional<std::size_t> node_gpus;
  std::size_t spares = 0;
  double headroom = 0.1;
  bool unmodified = false;
  std::string isolation = "none";
  std::optional<std::size_t> gpus;
  double least_share = 0.1;
  std::string mig_strategy = "mixed";
  std::vector<std::string> mig;
  std::string mode;
  std::string export_to;

  // Only `fleet` has these options.
  std::string prometheus;
  std::vector<std::string> columns;
  std::string zone;
  std::string idle_after;
  std::string by;
  std::string from;
  std::string to;
  std::string split;
  std::string interval;
  std::string idle_memory;
};

/// Returns the card or device file that --device names, or nullopt without that option.
/// @throws InputError
[[nodiscard]] std::optional<DeviceFile> chosen_device(const Options& options);

/// Returns the options for loading recordings, from --gpu and --range. A long read shows its
/// progress on a terminal.
[[nodiscard]] LoadOptions load_options(const Options& options);

}  // namespace infill::cli
