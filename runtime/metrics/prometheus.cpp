// Writes snapshots in Prometheus's text exposition format, version 0.0.4.

#include <iterator>

#include <fmt/format.h>

#include <infill/metrics.hpp>

#include "runtime/metrics/label.hpp"

namespace infill {
namespace {

using namespace std::chrono_literals;

// The upper bounds of the exported histograms' buckets. `Latencies::at_most` is exact at each.
constexpr std::array<Duration, 18> buckets = {25us,   50us,  100us, 250us,  500us, 1ms,
                                              2500us, 5ms,   10ms,  25ms,   50ms,  100ms,
                                              250ms,  500ms, 1s,    2500ms, 5s,    10s};
// The bounds for the scheduler's own delays, which are far shorter than requests.
constexpr std::array<Duration, 12> delay_buckets = {1us,   2500ns, 5us,   10us, 25us,   50us,
                                                    100us, 250us,  500us, 1ms,  2500us, 10ms};

// Builds the text one metric family at a time, because the format requires all the series of a
// family to stand together. `per_gpu` and `per_tenant` each start a family and call `write` for
// every GPU or tenant, and `write` calls `add` for each series.
class Exposition {
 public:
  explicit Exposition(std::span<const Snapshot> snapshots) : snapshots_(snapshots) {}

  template <class Write>
  void per_gpu(std::string_view name, std::string_view type, std::string_view help, Write write) {
    family_ = name;
    fmt::format_to(std::back_inserter(text_), "# HELP infill_{0} {1}\n# TYPE infill_{0} {2}\n",
                   name, help, type);
    for (const Snapshot& gpu : snapshots_) {
      if (gpu.is_on_cpu && needs_gpu_) continue;
      labels_ = label("gpu", gpu.is_on_cpu ? "cpu" : std::to_string(gpu.gpu)) + "," +
                label("uuid", gpu.is_on_cpu ? "" : gpu.uuid);
      write(gpu);
    }
  }

  template <class Write>
  void per_tenant(std::string_view name, std::string_view type, std::string_view help,
                  Write write) {
    per_gpu(name, type, help, [&](const Snapshot& gpu) {
      const std::string of_gpu = labels_;
      for (const TenantStats& tenant : gpu.tenants) {
        labels_ = fmt::format("{},{},{}", of_gpu, label("tenant", tenant.name),
                              label("group", tenant.group));
        write(gpu, tenant);
      }
    });
  }

  template <class Number>
  void add(Number value, const std::string& more = {}, std::string_view suffix = {}) {
    fmt::format_to(std::back_inserter(text_), "infill_{}{}{{{}{}{}}} {}\n", family_, suffix,
                   labels_, more.empty() ? "" : ",", more, value);
  }

  // An unknown value gets no series.
  template <class Number>
  void add(const std::optional<Number>& value) {
    if (value) add(*value);
  }

  void add(const Latencies& times, std::span<const Duration> bounds = buckets) {
    for (const Duration bound : bounds) {
      add(times.at_most(bound), label("le", fmt::to_string(Seconds(bound).count())), "_bucket");
    }
    add(times.count(), label("le", "+Inf"), "_bucket");
    add(times.sum().count(), {}, "_sum");
    add(times.count(), {}, "_count");
  }

  // From now on, a scheduler that runs on the CPU gets no series.
  void leave_out_cpus() { needs_gpu_ = true; }

  [[nodiscard]] std::string take() { return std::move(text_); }

 private:
  std::span<const Snapshot> snapshots_;
  std::string_view family_;
  std::string labels_;
  std::string text_;
  bool needs_gpu_ = false;
};

void write_health(Exposition& out) {
  out.per_gpu("gpu_health", "gauge", "1 for the state that the GPU is in.", [&](auto& gpu) {
    using enum Health::State;
    for (const auto state : {good, stuck, bad}) {
      out.add(gpu.health.state == state ? 1 : 0, label("state", to_string(state)));
    }
  });
  out.per_gpu("gpu_uptime_seconds_total", "counter", "Time since the scheduler started.",
              [&](auto& gpu) { out.add(gpu.uptime.count()); });
}

void write_gpus(Exposition& out) {
  out.per_gpu("gpu_sms", "gauge", "The SMs of the GPU.",
              [&](auto& gpu) { out.add(gpu.sms, label("model", gpu.model)); });
  out.per_gpu("gpu_memory_bytes", "gauge", "What the tenants may have between them.",
              [&](auto& gpu) { out.add(gpu.memory); });
  out.per_gpu("gpu_busy_seconds_total", "counter", "Time during which any request was under way.",
              [&](auto& gpu) { out.add(gpu.busy_time.count()); });
  out.per_gpu("gpu_alone_seconds_total", "counter",
              "Estimated time alone of the completed requests.",
              [&](auto& gpu) { out.add(gpu.time_alone.count()); });
  out.per_gpu("gpu_saved_seconds", "gauge",
              "Time alone less busy time, for completed requests. It can fall.",
              [&](auto& gpu) { out.add(gpu.saved_time().count()); });
  out.per_gpu("gpu_idle_sm_seconds_total", "counter", "SM time that no tenant used.",
              [&](auto& gpu) { out.add(gpu.idle_time.count() * gpu.sms); });
  out.per_gpu("gpu_departed_sm_seconds_total", "counter", "SM time of tenants that have left.",
              [&](auto& gpu) { out.add(gpu.departed_time.count() * gpu.sms); });
  out.per_gpu("poll_gap_seconds", "histogram", "Between two polls, while requests were unfinished.",
              [&](auto& gpu) { out.add(gpu.poll_gap, delay_buckets); });
  out.per_gpu("lock_hold_seconds", "histogram", "From taking the scheduler's lock to releasing it.",
              [&](auto& gpu) { out.add(gpu.lock_hold, delay_buckets); });
}

void write_requests(Exposition& out) {
  out.per_tenant("requests_total", "counter", "Requests, by how they ended.", [&](auto&, auto& t) {
    out.add(t.requests.completed, label("outcome", "completed"));
    out.add(t.requests.failed, label("outcome", "failed"));
    out.add(t.requests.cancelled, label("outcome", "cancelled"));
    out.add(t.requests.expired, label("outcome", "expired"));
    out.add(t.requests.refused, label("outcome", "refused"));
  });
  out.per_tenant("requests_pending", "gauge", "Requests accepted and not ended.",
                 [&](auto&, auto& t) { out.add(t.requests.pending()); });
  out.per_tenant("missed_targets_total", "counter",
                 "Requests that were late, failed, expired or refused.",
                 [&](auto&, auto& t) { out.add(t.missed_targets); });
  out.per_tenant("launches_total", "counter", "Runs of work, each for one or more requests.",
                 [&](auto&, auto& t) { out.add(t.launches); });
  out.per_tenant("closures_total", "counter", "The launches that were closures, and not graphs.",
                 [&](auto&, auto& t) { out.add(t.closures); });
  out.per_tenant("queue_latency_seconds", "histogram", "From acceptance to the first launch.",
                 [&](auto&, auto& t) { out.add(t.queue_latency); });
  out.per_tenant("run_latency_seconds", "histogram", "From the first launch to the end.",
                 [&](auto&, auto& t) { out.add(t.run_latency); });
  out.per_tenant("latency_seconds", "histogram", "From acceptance to the end.",
                 [&](auto&, auto& t) { out.add(t.latency); });
  out.per_tenant("stuck", "gauge", "1 while a request is far past its expected time.",
                 [&](auto&, auto& t) { out.add(t.stuck_for ? 1 : 0); });
  out.per_tenant("past_saving", "gauge",
                 "1 while it is too far behind its target, and runs as batch work.",
                 [&](auto&, auto& t) { out.add(t.is_past_saving ? 1 : 0); });
}

void write_resources(Exposition& out) {
  out.per_tenant("sm_seconds_total", "counter", "SM time, estimated from footprints.",
                 [&](auto& gpu, auto& t) { out.add(t.gpu_time.count() * gpu.sms); });
  out.per_tenant("controlled_ratio", "gauge", "The part of its work that the packer can cut.",
                 [&](auto&, auto& t) { out.add(t.controlled_share()); });
  out.per_tenant("segments_total", "counter", "Segments launched, by lane.", [&](auto&, auto& t) {
    out.add(t.lane.segments - t.lane.narrow_segments, label("lane", "whole"));
    out.add(t.lane.narrow_segments, label("lane", "green"));
  });
  out.per_tenant("lane_sms", "gauge", "The SMs of its green context; 0 without one.",
                 [&](auto&, auto& t) {
                   out.add(t.lane.sms_asked, label("count", "asked"));
                   out.add(t.lane.sms_granted, label("count", "granted"));
                 });
  out.per_tenant("memory_used_bytes", "gauge", "Memory charged to it.",
                 [&](auto&, auto& t) { out.add(t.memory.used); });
  out.per_tenant("memory_guaranteed_bytes", "gauge", "Memory that is always there for it.",
                 [&](auto&, auto& t) { out.add(t.memory.guaranteed); });
  out.per_tenant("memory_limit_bytes", "gauge", "The most that it may have.",
                 [&](auto&, auto& t) { out.add(t.memory.limit); });
  out.per_tenant("memory_refusals_total", "counter", "Allocations that its quota refused.",
                 [&](auto&, auto& t) { out.add(t.memory.refused); });
}

}  // namespace

std::string to_prometheus(std::span<const Snapshot> snapshots) {
  Exposition out(snapshots);
  write_health(out);
  write_requests(out);
  out.leave_out_cpus();
  write_gpus(out);
  write_resources(out);
  return out.take();
}

}  // namespace infill
