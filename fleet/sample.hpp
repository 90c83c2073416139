#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace infill::fleet {

/// A time in seconds since 1970, or a length in seconds. A log without a time zone is read as UTC.
using Time = std::int64_t;

/// The quantities that can show whether a GPU has a process, from the best evidence to the worst.
/// `utilization` and those after it are fractions from 0 to 1.
enum class Metric : std::uint8_t {
  processes,
  memory_mib,
  utilization,      ///< The fraction of the time in which any kernel ran.
  engine_activity,  ///< Like `utilization`, but from the counters, which also work under MIG.
  sm_activity,
  sm_occupancy,
};
inline constexpr std::size_t metric_count = 6;

/// Identifies a time series: one metric of one GPU or MIG instance.
struct Series {
  std::string gpu;  ///< The GPU's UUID or, without one, any text that tells it from other GPUs.
  std::string model{};
  Metric metric = Metric::processes;
  std::string owner{};  ///< The pod, job or user that the GPU is assigned to.
  int mig_slices = 0;   ///< The MIG instance's compute slices, or 0 for a whole GPU.
  /// Any text that tells this series from others of the same GPU and metric.
  std::string source{};
  bool is_partial = false;  ///< Whether the series has samples only while the GPU is occupied.
};

/// Says when a sample was taken: at a time or, in a log without times, in a snapshot, numbered from
/// 1. A sample with neither belongs to its GPU's first snapshot.
struct When {
  std::optional<Time> time{};
  std::int64_t snapshot = 0;
};

}  // namespace infill::fleet
