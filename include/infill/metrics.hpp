#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <infill/memory.hpp>
#include <infill/units.hpp>

namespace infill {

/// A histogram of times from 1 us to 100 s, with ten buckets to a decade.
class Latencies {
 public:
  void add(Duration time) noexcept;

  [[nodiscard]] std::int64_t count() const noexcept { return count_; }
  [[nodiscard]] Seconds sum() const noexcept { return sum_; }

  /// How many took at most `bound`. Exact at 1, 2.5 and 5 times a power of ten; else rounded down.
  [[nodiscard]] std::int64_t at_most(Duration bound) const noexcept;

  /// The upper edge of the bucket in which that part of the times is reached, so up to a third too
  /// high. None while there are no times.
  [[nodiscard]] std::optional<Duration> quantile(double part) const noexcept;

 private:
  std::array<std::int64_t, 82> counts_{};
  std::int64_t count_ = 0;
  Seconds sum_{};
  Duration longest_{};
};

/// Every accepted request is pending, or has ended in one of the three ways.
struct RequestCounts {
  std::int64_t accepted = 0;
  std::int64_t completed = 0;
  std::int64_t failed = 0;
  std::int64_t cancelled = 0;
  std::int64_t refused = 0;  ///< For a full queue or a dead device. These were never accepted.

  [[nodiscard]] std::int64_t pending() const noexcept {
    return accepted - completed - failed - cancelled;
  }
};

/// Where a tenant's work has run.
struct LaneStats {
  int priority = 0;                  ///< From 0, the least urgent.
  int sms_asked = 0;                 ///< `TenantOptions::sms`
  int sms_granted = 0;               ///< Of its own lane, or one from the policy; else 0.
  std::int64_t segments = 0;         ///< Launched in all.
  std::int64_t narrow_segments = 0;  ///< Of them, on its green context.
  std::int64_t shrunk_segments = 0;  ///< Of them, elastic kernels that the packer shrank.
  /// Why the tenant got no lane, or why one of its graphs runs on the whole device instead of its
  /// lane. This is the latest such warning, and is empty if there has been none.
  std::string fallback_reason{};
};

/// Since the tenant joined.
struct TenantStats {
  std::string name;
  std::string group{};
  std::optional<Duration> target{};
  RequestCounts requests{};
  /// Requests that ended later than the target, failed or were refused.
  std::int64_t missed_targets = 0;

  // Of its completed requests.
  Latencies queue_latency{};  ///< From acceptance to the first launch.
  Latencies run_latency{};    ///< From then to the end.
  Latencies latency{};        ///< The two together.
  Seconds time_alone{};       ///< What they would have taken launched directly and uncut.
  Seconds controlled_time{};  ///< Of that, in work that the packer could cut or hold in parts.

  /// Its part of the scheduler's time, by the SMs on which its running work has blocks. Times the
  /// device's SMs, this is its SM-seconds.
  Seconds gpu_time{};
  Seconds held_time{};  ///< With work waiting on the host, and none in flight.
  MemoryUsage memory{};
  LaneStats lane{};
  std::optional<Duration> stuck_for{};  ///< How long it has run, if a request is stuck.

  [[nodiscard]] std::optional<double> controlled_share() const noexcept {
    return time_alone > Seconds{} ? std::optional(controlled_time / time_alone) : std::nullopt;
  }
};

struct Health {
  enum class State : std::uint8_t {
    good,
    stuck,  ///< A request is far past its expected time. This passes if it ends.
    bad,    ///< A sticky CUDA error has killed the context. Only a new process recovers.
  };

  State state = State::good;
  std::string cause{};
};

[[nodiscard]] const char* to_string(Health::State state) noexcept;

/// One scheduler at one moment. The tenants' `gpu_time`, `departed_time` and `idle_time` add up to
/// `uptime`.
struct Snapshot {
  int gpu = 0;
  std::string uuid{};  ///< As nvidia-smi writes it.
  std::string model{};
  int sms = 0;
  Bytes memory = 0;  ///< What the tenants may have between them.
  Health health{};

  Seconds uptime{};
  Seconds idle_time{};
  Seconds departed_time{};  ///< The `gpu_time` of tenants that have left.
  Seconds busy_time{};      ///< During which any request was under way.
  Seconds time_alone{};     ///< Of all completed requests.

  std::vector<TenantStats> tenants{};
  std::vector<std::string> warnings{};

  /// The GPU-seconds saved against running the same requests in turn. It may be negative.
  [[nodiscard]] Seconds saved_time() const noexcept { return time_alone - busy_time; }
};

/// Prometheus's text format, for schedulers of different GPUs.
[[nodiscard]] std::string to_prometheus(std::span<const Snapshot> snapshots);
[[nodiscard]] inline std::string to_prometheus(const Snapshot& snapshot) {
  return to_prometheus({&snapshot, 1});
}

[[nodiscard]] std::string to_json(const Snapshot& snapshot);

}  // namespace infill
