#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>

// The terms in which every reader of logs passes on what it has read.

namespace infill::fleet {

/// A time in milliseconds since 1970, or a length in milliseconds.
using Time = std::int64_t;

inline constexpr Time one_second = 1000;
inline constexpr Time one_minute = 60 * one_second;
inline constexpr Time one_hour = 60 * one_minute;

/// The time from `start` up to, but not including, `end`.
struct Span {
  Time start = 0;
  Time end = 0;

  [[nodiscard]] Time length() const noexcept { return std::max<Time>(0, end - start); }
  /// Returns the part of this span that lies in `other`. Its length is 0 if there is none.
  [[nodiscard]] Span within(Span other) const noexcept {
    return {std::max(start, other.start), std::min(end, other.end)};
  }

  friend auto operator<=>(const Span&, const Span&) = default;
};

/// Returns the shortest span that holds `more` and, if there is one, `span`.
[[nodiscard]] inline Span hull(std::optional<Span> span, Span more) noexcept {
  return span ? Span{std::min(span->start, more.start), std::max(span->end, more.end)} : more;
}

inline constexpr Span all_time = {0, std::numeric_limits<Time>::max()};

enum class Metric : std::uint8_t {
  processes,  ///< The number of users' processes in a list of processes, or `only_desktop`.
  used_mib,
  free_mib,
  total_mib,
  // The rest are kinds of activity, as fractions from 0 to 1.
  utilization,      ///< The fraction of the time in which any kernel ran.
  engine_activity,  ///< Like `utilization`, but from the counters, which also work under MIG.
  sm_activity,
  sm_occupancy,
  other_activity,  ///< Video coding or memory traffic, which show work that runs no kernel.
};
inline constexpr std::size_t metric_count = 9;

/// The value of `Metric::processes` for a list that has no user, and whose other processes, such as
/// a desktop's, account for the memory in use. It is more than 0, since an empty list proves less:
/// a container hides processes from it.
inline constexpr double only_desktop = 0.5;

[[nodiscard]] constexpr std::size_t index_of(Metric metric) noexcept {
  return static_cast<std::size_t>(metric);
}
[[nodiscard]] constexpr bool is_activity(Metric metric) noexcept {
  return metric >= Metric::utilization;
}

/// Says which GPU or MIG instance a series is about. What a log does not say is left empty.
struct Device {
  std::string id;  ///< The GPU's UUID or, without one, any text that tells it from other GPUs.
  std::string model{};
  std::string host{};
  std::string log{};    ///< The name of the log, which stands in for an unknown host.
  std::string index{};  ///< The GPU's number on its host.
  bool has_mig = false;
  std::string instance{};  ///< The MIG instance's ID, or empty for the whole GPU.
  std::string profile{};   ///< The MIG instance's profile, such as "3g.40gb".
};

/// Says who holds a GPU: a pod, job or user that it is assigned to, or else a process on it.
struct Owner {
  std::string name{};    ///< The name under --by. It is empty if that label is missing.
  std::string member{};  ///< The pod with its namespace, the job, the user, or the process.
  /// What members are rolled up to: a pod's Deployment or the like, or a program and its first GPU.
  std::string workload{};
  std::string space{};  ///< The pod's namespace.
  bool is_process = false;
  /// The Prometheus job that scraped the series, if the pod could be the exporter's own. A later
  /// series of that job may show that it is, and `SampleStore::disown` then removes this owner.
  std::string scraped_by{};
  bool is_named_after_pod = false;  ///< Whether `name` comes from one of the pod's labels.

  [[nodiscard]] bool is_nobody() const noexcept { return name.empty() && member.empty(); }
  /// Returns whether it is no pod, job, user or process, but only a value of the label that --by
  /// lists, such as a host's name. A GPU with such an owner can still be free.
  [[nodiscard]] bool is_only_label() const noexcept { return member.empty(); }
  /// Returns whether it is a pod, job or user that the GPU is assigned to.
  [[nodiscard]] bool is_assigned() const noexcept { return !is_process && !is_only_label(); }

  friend auto operator<=>(const Owner&, const Owner&) = default;
};

/// Identifies a time series: one metric of one GPU or MIG instance, for one owner.
struct Series {
  Device device;
  Metric metric = Metric::processes;
  Owner owner{};
  /// Names what took the samples. A GPU's series from one source are sampled at the same moments.
  std::string source{};
  std::string detail{};     ///< Any text that tells apart series that agree in all of the above.
  bool is_partial = false;  ///< Whether the series has samples only while a process is there.
  Time step = 0;            ///< The time between samples, if the reader knows it.
};

/// Says when a sample was taken: at a time or, in a log without times, in a snapshot, numbered from
/// 1. A sample with neither belongs to its GPU's first snapshot.
struct When {
  std::optional<Time> time{};
  std::int64_t snapshot = 0;
  bool is_local = false;  ///< Whether the log gave the time without a zone.
};

}  // namespace infill::fleet
