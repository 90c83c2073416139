#pragma once

#include <cstdint>
#include <vector>

#include <cupti.h>

#include <infill/footprint.hpp>

// Builds activity records in the layout that CUPTI uses.

namespace infill::test_driver {

template <class Record>
void append(std::vector<std::uint8_t>& buffer, const Record& record) {
  const auto* const bytes = reinterpret_cast<const std::uint8_t*>(&record);
  buffer.insert(buffer.end(), bytes, bytes + sizeof record);
}

inline CUpti_ActivityKernel10 kernel_record(const char* name, const Footprint& footprint,
                                            std::uint64_t start, std::uint64_t end,
                                            std::uint32_t correlation) {
  CUpti_ActivityKernel10 record{};
  record.kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL;
  record.name = name;
  record.start = start;
  record.end = end;
  record.streamId = 7;
  record.correlationId = correlation;
  record.gridX = static_cast<std::int32_t>(footprint.grid.x);
  record.gridY = static_cast<std::int32_t>(footprint.grid.y);
  record.gridZ = static_cast<std::int32_t>(footprint.grid.z);
  record.blockX = static_cast<std::int32_t>(footprint.block.x);
  record.blockY = static_cast<std::int32_t>(footprint.block.y);
  record.blockZ = static_cast<std::int32_t>(footprint.block.z);
  record.registersPerThread = static_cast<std::uint16_t>(footprint.registers);
  // The shared memory is half static and half dynamic, to catch a reader that forgets one kind.
  record.staticSharedMemory = static_cast<std::int32_t>(footprint.shared_bytes / 2);
  record.dynamicSharedMemory =
      static_cast<std::int32_t>(footprint.shared_bytes) - record.staticSharedMemory;
  return record;
}

inline CUpti_ActivityAPI call_record(CUpti_CallbackId function, std::uint64_t start,
                                     std::uint32_t correlation) {
  CUpti_ActivityAPI record{};
  record.kind = CUPTI_ACTIVITY_KIND_DRIVER;
  record.cbid = function;
  record.start = start;
  record.end = start + 1;
  record.correlationId = correlation;
  return record;
}

/// Returns the record for the start of an NVTX range, or for its end if `name` is null.
inline CUpti_ActivityMarker2 marker_record(std::uint32_t id, const char* name, std::uint64_t time,
                                           std::uint32_t pid = 0) {
  CUpti_ActivityMarker2 record{};
  record.kind = CUPTI_ACTIVITY_KIND_MARKER;
  record.flags =
      name != nullptr ? CUPTI_ACTIVITY_FLAG_MARKER_START : CUPTI_ACTIVITY_FLAG_MARKER_END;
  record.id = id;
  record.name = name;
  record.timestamp = time;
  record.objectKind = CUPTI_ACTIVITY_OBJECT_THREAD;
  record.objectId.pt.processId = pid;
  return record;
}

}  // namespace infill::test_driver
