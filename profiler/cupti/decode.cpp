#include "profiler/cupti/decode.hpp"

#include <array>

#include <rapidjson/stringbuffer.h>
#include <rapidjson/writer.h>

#include "profiler/cupti/records.hpp"

namespace infill {
namespace {

// Builds spool lines that hold one JSON object each.
class LineWriter {
 public:
  explicit LineWriter(std::uint32_t pid) : pid_(pid) {}

  void begin(SpoolLine kind) {
    buffer_.Put(static_cast<char>(kind));
    json_.Reset(buffer_);
    json_.StartObject();
  }

  // Begins a trace event, and leaves its "args" open.
  void begin_event(const char* category, const char* name, std::uint64_t start, std::uint64_t end,
                   std::uint32_t group, std::int64_t track) {
    begin(SpoolLine::event);
    text("ph", "X");
    text("cat", category);
    text("name", name);
    number("pid", group);
    number("tid", track);
    micros("ts", start);
    micros("dur", end - start);
    json_.Key("args");
    json_.StartObject();
  }

  void end() {
    while (!json_.IsComplete()) json_.EndObject();
    buffer_.Put('\n');
  }

  void text(const char* key, const char* value) {
    json_.Key(key);
    json_.String(value != nullptr ? value : "unnamed");
  }

  template <class Integer>
  void number(const char* key, Integer value) {
    json_.Key(key);
    json_.Int64(static_cast<std::int64_t>(value));
  }

  void triple(const char* key, std::array<std::int64_t, 3> values) {
    json_.Key(key);
    json_.StartArray();
    for (const std::int64_t value : values) json_.Int64(value);
    json_.EndArray();
  }

  // An id that CUPTI numbers per process, made unique among processes.
  [[nodiscard]] std::int64_t unique(std::uint32_t id) const {
    return (std::int64_t{pid_} * 10'000'000'000) + id;
  }

  [[nodiscard]] std::string lines() const { return {buffer_.GetString(), buffer_.GetSize()}; }

  std::size_t unusable = 0;

 private:
  void micros(const char* key, std::uint64_t nanos) {
    const std::string digits = micros_text(nanos);
    json_.Key(key);
    json_.RawValue(digits.data(), digits.size(), rapidjson::kNumberType);
  }

  std::uint32_t pid_;
  rapidjson::StringBuffer buffer_;
  rapidjson::Writer<rapidjson::StringBuffer> json_;
};

// Begins the event of anything that ran on a stream. False if CUPTI could not time it.
template <class Record>
bool begin_device_event(LineWriter& out, const Record& record, const char* category,
                        const char* name) {
  if (!has_times(record)) {
    ++out.unusable;
    return false;
  }
  out.begin_event(category, name, record.start, record.end, record.deviceId, record.streamId);
  out.number("device", record.deviceId);
  out.number("stream", out.unique(record.streamId));
  out.number("correlation", out.unique(record.correlationId));
  if (record.graphId != 0) {
    out.number("graph id", record.graphId);
    out.number("graph node id", record.graphNodeId);
  }
  return true;
}

void write_kernel(LineWriter& out, const KernelRecord& kernel) {
  if (!begin_device_event(out, kernel, "kernel", kernel.name)) return;
  out.triple("grid", {kernel.gridX, kernel.gridY, kernel.gridZ});
  out.triple("block", {kernel.blockX, kernel.blockY, kernel.blockZ});
  if (kernel.clusterX != 0) {
    out.triple("cluster", {kernel.clusterX, kernel.clusterY, kernel.clusterZ});
  }
  out.number("registers per thread", kernel.registersPerThread);
  out.number("shared memory", std::int64_t{kernel.staticSharedMemory} + kernel.dynamicSharedMemory);
  out.end();
}

template <class Record>
void write_transfer(LineWriter& out, const Record& record, const char* category, const char* name) {
  if (!begin_device_event(out, record, category, name)) return;
  out.number("bytes", record.bytes);
  out.end();
}

void write_call(LineWriter& out, const CuptiApi& api, const CUpti_ActivityAPI& call) {
  const bool driver = call.kind == CUPTI_ACTIVITY_KIND_DRIVER;
  const char* name = nullptr;
  const auto domain = driver ? CUPTI_CB_DOMAIN_DRIVER_API : CUPTI_CB_DOMAIN_RUNTIME_API;
  api.cuptiGetCallbackName(domain, call.cbid, &name);
  if (!has_times(call) || (name != nullptr && !issues_work(name))) return;
  out.begin_event(driver ? "cuda_driver" : "cuda_runtime", name, call.start, call.end,
                  call.processId, call.threadId);
  out.number("correlation", out.unique(call.correlationId));
  out.end();
}

void write_device(LineWriter& out, const CUpti_ActivityDevice5& device) {
  if (device.isCudaVisible == 0) return;
  out.begin(SpoolLine::device);
  out.number("id", device.id);
  out.text("name", device.name);
  out.number("computeMajor", device.computeCapabilityMajor);
  out.number("computeMinor", device.computeCapabilityMinor);
  out.number("numSms", device.numMultiprocessors);
  out.number("maxThreadsPerMultiprocessor",
             device.maxWarpsPerMultiprocessor * device.numThreadsPerWarp);
  out.number("sharedMemPerMultiprocessor", device.maxSharedMemoryPerMultiprocessor);
  out.number("totalGlobalMem", device.globalMemorySize);
  out.number("l2CacheSize", device.l2CacheSize);
  out.number("clockRateKHz", device.coreClockRate);
  out.number("memoryBandwidthKBps", device.globalMemoryBandwidth);
  out.end();
}

// The lines below mean something only together with others, which may come in any order and from
// other buffers. The spool's owner joins them.

void write_marker(LineWriter& out, const CUpti_ActivityMarker2& marker) {
  const bool starts = (marker.flags & CUPTI_ACTIVITY_FLAG_MARKER_START) != 0;
  if (!starts && (marker.flags & CUPTI_ACTIVITY_FLAG_MARKER_END) == 0) return;
  out.begin(SpoolLine::marker);
  out.number("id", out.unique(marker.id));
  out.number(starts ? "start" : "end", marker.timestamp);
  if (starts) {
    out.text("name", marker.name);
    out.number("pid", marker.objectId.pt.processId);
    out.number("tid", marker.objectId.pt.threadId);
  }
  out.end();
}

void write_memory(LineWriter& out, const MemoryRecord& memory) {
  if (memory.memoryKind < CUPTI_ACTIVITY_MEMORY_KIND_DEVICE) return;  // The host's.
  const bool allocates =
      memory.memoryOperationType == CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_ALLOCATION;
  out.begin(SpoolLine::memory);
  out.number("device", memory.deviceId);
  out.number("pid", memory.processId);
  out.number("time", memory.timestamp);
  out.number("address", memory.address);
  out.number("bytes", allocates ? memory.bytes : 0);
  out.end();
}

template <class Record>
void begin_dependency(LineWriter& out, SpoolLine kind, const Record& record) {
  out.begin(kind);
  out.number("id", out.unique(static_cast<std::uint32_t>(record.cudaEventSyncId)));
  out.number("stream", out.unique(record.streamId));
  out.number("correlation", out.unique(record.correlationId));
}

void write_event_record(LineWriter& out, const CUpti_ActivityCudaEvent2& event) {
  begin_dependency(out, SpoolLine::record, event);
  out.number("device", event.deviceId);
  out.end();
}

void write_wait(LineWriter& out, const CUpti_ActivitySynchronization2& wait) {
  if (wait.type != CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_STREAM_WAIT_EVENT || !has_times(wait))
    return;
  begin_dependency(out, SpoolLine::wait, wait);
  out.number("tid", wait.streamId);
  out.number("start", wait.start);
  out.number("end", wait.end);
  out.end();
}

void write_record(LineWriter& out, const CuptiApi& api, const CUpti_Activity* record) {
  switch (record->kind) {
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL:
      write_kernel(out, record_as<KernelRecord>(record));
      break;
    case CUPTI_ACTIVITY_KIND_MEMCPY: {
      const auto& copy = record_as<CopyRecord>(record);
      write_transfer(out, copy, "gpu_memcpy", copy_name(copy));
      break;
    }
    case CUPTI_ACTIVITY_KIND_MEMCPY2:
      write_transfer(out, record_as<CUpti_ActivityMemcpyPtoP4>(record), "gpu_memcpy",
                     "Memcpy PtoP");
      break;
    case CUPTI_ACTIVITY_KIND_MARKER:
      write_marker(out, record_as<CUpti_ActivityMarker2>(record));
      break;
    case CUPTI_ACTIVITY_KIND_MEMORY2: write_memory(out, record_as<MemoryRecord>(record)); break;
    case CUPTI_ACTIVITY_KIND_CUDA_EVENT:
      write_event_record(out, record_as<CUpti_ActivityCudaEvent2>(record));
      break;
    case CUPTI_ACTIVITY_KIND_SYNCHRONIZATION:
      write_wait(out, record_as<CUpti_ActivitySynchronization2>(record));
      break;
    case CUPTI_ACTIVITY_KIND_MEMSET:
      write_transfer(out, record_as<CUpti_ActivityMemset4>(record), "gpu_memset", "Memset");
      break;
    case CUPTI_ACTIVITY_KIND_DRIVER:
    case CUPTI_ACTIVITY_KIND_RUNTIME:
      write_call(out, api, record_as<CUpti_ActivityAPI>(record));
      break;
    case CUPTI_ACTIVITY_KIND_DEVICE:
      write_device(out, record_as<CUpti_ActivityDevice5>(record));
      break;
    default: break;
  }
}

}  // namespace

std::string decode_buffer(const CuptiApi& api, std::span<std::uint8_t> buffer, std::uint32_t pid) {
  LineWriter out(pid);
  const auto write = [&](const CUpti_Activity* record) { write_record(out, api, record); };
  if (!for_each_record(api, buffer, write)) ++out.unusable;
  return out.lines() + count_line(SpoolLine::unusable, out.unusable);
}

std::string step_line(std::int64_t step, std::uint64_t start, std::uint64_t end,
                      std::uint32_t pid) {
  LineWriter out(pid);
  out.begin_event("user_annotation", ("ProfilerStep#" + std::to_string(step)).c_str(), start, end,
                  pid, 0);
  out.end();
  return out.lines();
}

std::string count_line(SpoolLine kind, std::size_t count) {
  return count == 0 ? "" : static_cast<char>(kind) + std::to_string(count) + '\n';
}

std::string problem_line(const std::string& problem) {
  rapidjson::StringBuffer buffer;
  buffer.Put(static_cast<char>(SpoolLine::problem));
  rapidjson::Writer(buffer).String(problem.c_str());
  buffer.Put('\n');
  return buffer.GetString();
}

}  // namespace infill
