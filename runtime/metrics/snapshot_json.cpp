#include <rapidjson/stringbuffer.h>
#include <rapidjson/writer.h>

#include <infill/metrics.hpp>

namespace infill {
namespace {

class JsonWriter {
 public:
  template <class Value>
  void field(const char* key, const Value& value) {
    writer_.Key(key);
    write(value);
  }

  template <class Fields>
  void object(const char* key, Fields fields) {
    if (key != nullptr) writer_.Key(key);
    writer_.StartObject();
    fields();
    writer_.EndObject();
  }

  template <class Items, class Write>
  void array(const char* key, const Items& items, Write write_item) {
    writer_.Key(key);
    writer_.StartArray();
    for (const auto& item : items) write_item(item);
    writer_.EndArray();
  }

  void write(std::integral auto number) { writer_.Int64(number); }
  void write(double number) { writer_.Double(number); }
  void write(Duration time) { write(Micros(time).count()); }
  void write(Seconds time) { write(time.count()); }
  void write(const std::string& text) {
    writer_.String(text.data(), static_cast<rapidjson::SizeType>(text.size()));
  }

  template <class Value>
  void write(const std::optional<Value>& value) {
    if (value) return write(*value);
    writer_.Null();
  }

  void write(const Latencies& times) {
    object(nullptr, [&] {
      field("sum_s", times.sum());
      field("p50_us", times.quantile(0.5));
      field("p99_us", times.quantile(0.99));
    });
  }

  [[nodiscard]] std::string text() const { return buffer_.GetString(); }

 private:
  rapidjson::StringBuffer buffer_;
  rapidjson::Writer<rapidjson::StringBuffer> writer_{buffer_};
};

void write_tenant(JsonWriter& out, const TenantStats& tenant, int sms) {
  out.field("name", tenant.name);
  out.field("group", tenant.group.empty() ? std::nullopt : std::optional(tenant.group));
  out.field("target_us", tenant.target);
  out.object("requests", [&] {
    out.field("accepted", tenant.requests.accepted);
    out.field("pending", tenant.requests.pending());
    out.field("completed", tenant.requests.completed);
    out.field("failed", tenant.requests.failed);
    out.field("cancelled", tenant.requests.cancelled);
    out.field("refused", tenant.requests.refused);
  });
  out.field("missed_targets", tenant.missed_targets);
  out.field("queue_latency", tenant.queue_latency);
  out.field("run_latency", tenant.run_latency);
  out.field("latency", tenant.latency);
  out.field("alone_s", tenant.time_alone);
  out.field("sm_seconds", tenant.gpu_time * sms);
  out.field("held_seconds", tenant.held_time);
  out.field("controlled_share", tenant.controlled_share());
  out.field("stuck_for_us", tenant.stuck_for);
  out.object("memory", [&] {
    out.field("used", tenant.memory.used);
    out.field("peak", tenant.memory.peak);
    out.field("guaranteed", tenant.memory.guaranteed);
    out.field("limit", tenant.memory.limit);
    out.field("refused", tenant.memory.refused);
  });
  out.object("lane", [&] {
    out.field("priority", tenant.lane.priority);
    out.field("sms_asked", tenant.lane.sms_asked);
    out.field("sms_granted", tenant.lane.sms_granted);
    out.field("segments", tenant.lane.segments);
    out.field("narrow_segments", tenant.lane.narrow_segments);
    out.field("shrunk_segments", tenant.lane.shrunk_segments);
  });
}

}  // namespace

const char* to_string(Health::State state) noexcept {
  switch (state) {
    case Health::State::good: return "good";
    case Health::State::stuck: return "stuck";
    case Health::State::bad: break;
  }
  return "bad";
}

std::string to_json(const Snapshot& snapshot) {
  JsonWriter out;
  out.object(nullptr, [&] {
    out.field("format", 1);
    out.object("device", [&] {
      out.field("gpu", snapshot.gpu);
      out.field("uuid", snapshot.uuid);
      out.field("name", snapshot.model);
      out.field("sms", snapshot.sms);
      out.field("memory", snapshot.memory);
    });
    out.object("health", [&] {
      out.field("state", std::string(to_string(snapshot.health.state)));
      out.field("cause", snapshot.health.cause);
    });
    out.field("uptime_s", snapshot.uptime);
    out.field("busy_s", snapshot.busy_time);
    out.field("alone_s", snapshot.time_alone);
    out.field("saved_s", snapshot.saved_time());
    out.field("idle_sm_seconds", snapshot.idle_time * snapshot.sms);
    out.field("departed_sm_seconds", snapshot.departed_time * snapshot.sms);
    out.array("tenants", snapshot.tenants, [&](const TenantStats& tenant) {
      out.object(nullptr, [&] { write_tenant(out, tenant, snapshot.sms); });
    });
    out.array("warnings", snapshot.warnings, [&](const std::string& text) { out.write(text); });
  });
  return out.text();
}

}  // namespace infill
