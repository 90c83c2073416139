#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace infill::fleet {

/// Seconds since 1970. A log without a time zone is read as UTC.
using Time = std::int64_t;

enum class Metric : std::uint8_t {
  // Each of these can say whether a GPU has a process on it.
  processes,
  memory_mib,
  utilization,  ///< The part of the time in which any kernel ran. It and the rest are from 0 to 1.
  engine_activity,  ///< Much the same, from the counters, which MIG has too.
  sm_activity,
  sm_occupancy,
};
inline constexpr std::size_t metric_count = 6;

/// One quantity of one GPU or MIG instance, through time.
struct Series {
  std::string gpu;  ///< Its UUID; or without one, whatever else tells it from the others.
  std::string model{};
  Metric metric = Metric::processes;
  std::string owner{};      ///< The pod, job or user that it is assigned to.
  int mig_slices = 0;       ///< Of an instance.
  std::string source{};     ///< Whatever else tells it from another series of the same GPU.
  bool is_partial = false;  ///< It has samples only while the GPU is occupied.
};

/// A sample's time; or in a log without times, the number of its snapshot, from 1. With neither it
/// belongs to its GPU's first snapshot.
struct When {
  std::optional<Time> time{};
  std::int64_t snapshot = 0;
};

}  // namespace infill::fleet
