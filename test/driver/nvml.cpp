// A stand-in for the parts of libnvidia-ml.so.1 that infill and PyTorch call. After the first
// reading, it reports an SM clock that is throttled for power. It knows one card, whose processes
// and memory are those in TEST_DRIVER_CARD. None of its functions changes a setting.

#include <algorithm>
#include <cstdio>
#include <string_view>

#include "node/protocol/nvml_types.hpp"
#include "test/driver/shared_card.hpp"

namespace {

namespace nvml = infill::node::nvml;
using infill::test_driver::processes_on_card;

int sessions = 0;
int readings = 0;

}  // namespace

extern "C" {

int nvmlInit_v2() {
  ++sessions;
  return 0;
}

int nvmlShutdown() { return sessions-- > 0 ? 0 : 1; }

int nvmlSystemGetDriverVersion(char* version, unsigned length) {
  return sessions > 0 && std::snprintf(version, length, "test") > 0 ? 0 : 1;
}

int nvmlDeviceGetHandleByUUID(const char* uuid, void** device) {
  *device = &sessions;
  return sessions > 0 && std::string_view(uuid).starts_with("GPU-") ? 0 : 6;
}

int nvmlDeviceGetCount_v2(unsigned* count) {
  *count = 1;
  return 0;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, void** device) {
  *device = &sessions;
  return sessions > 0 && index == 0 ? 0 : 2;
}

int nvmlDeviceGetUUID(void* /*device*/, char* uuid, unsigned length) {
  return std::snprintf(uuid, length, "GPU-7e570000-0000-0000-0000-000000000000") > 0 ? 0 : 1;
}

int nvmlDeviceGetMemoryInfo(void* /*device*/, nvml::Memory* memory) {
  *memory = {.total = infill::test_driver::total_memory};
  for (const auto& [pid, bytes] : processes_on_card()) memory->used += bytes;
  memory->free = memory->total - std::min(memory->used, memory->total);
  return 0;
}

int nvmlDeviceGetMemoryInfo_v2(void* device, nvml::MemoryV2* memory) {
  nvml::Memory first{};
  nvmlDeviceGetMemoryInfo(device, &first);
  *memory = {memory->version, first.total, 0, first.free, first.used};
  return 0;
}

int nvmlDeviceGetComputeRunningProcesses_v3(void* /*device*/, unsigned* count,
                                            nvml::ProcessInfo* list) {
  const auto processes = processes_on_card();
  const bool fits = processes.size() <= *count;
  *count = static_cast<unsigned>(processes.size());
  if (!fits) return nvml::insufficient_size;
  for (const auto& [pid, bytes] : processes) *list++ = {static_cast<unsigned>(pid), bytes};
  return 0;
}

// PyTorch calls the functions below to report which processes hold memory when it runs out.
int nvmlDeviceGetHandleByPciBusId_v2(const char* /*bus*/, void** device) {
  *device = &sessions;
  return 0;
}

int nvmlDeviceGetComputeRunningProcesses(void* /*device*/, unsigned* count) {
  *count = 0;
  return 0;
}

int nvmlDeviceGetNvLinkRemoteDeviceType() { return 3; }
int nvmlDeviceGetNvLinkRemotePciInfo_v2() { return 3; }
int nvmlSystemGetCudaDriverVersion_v2() { return 3; }

int nvmlDeviceGetClockInfo(void* device, int type, unsigned* mhz) {
  *mhz = type == 2 ? 2619 : (readings++ == 0 ? 1980 : 1755);
  return device == &sessions && (type == 1 || type == 2) ? 0 : 2;
}

int nvmlDeviceGetCurrentClocksEventReasons(void* /*device*/, unsigned long long* reasons) {
  *reasons = readings > 1 ? 0x4 : 0x1;
  return 0;
}
}
