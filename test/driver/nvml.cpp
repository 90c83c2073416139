// A stand-in for the parts of libnvidia-ml.so.1 that bench/card/monitor.cpp calls. After the first
// reading, it reports an SM clock that is throttled for power. None of its functions changes a
// setting.

#include <cstdio>
#include <string_view>

namespace {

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
