#include "bench/card/monitor.hpp"

#include <algorithm>
#include <array>

#include "base/process/shared_library.hpp"

namespace infill {
namespace {

// These values are copied from nvml.h, which a toolkit may lack.
constexpr int sm_clock = 1;
constexpr int memory_clock = 2;
// These bits are the power cap, the hardware slowdown, the two thermal slowdowns and the power
// brake.
constexpr unsigned long long slowdowns = 0x4U | 0x8U | 0x20U | 0x40U | 0x80U;

}  // namespace

template <class... Arguments>
bool CardMonitor::call(const char* name, Arguments... arguments) const {
  const auto function =
      library_ != nullptr ? find_function<int (*)(Arguments...)>(library_, name) : nullptr;
  return function != nullptr && function(arguments...) == 0;
}

CardMonitor::CardMonitor(const std::string& uuid, std::string cuda)
    : library_(dlopen("libnvidia-ml.so.1", RTLD_NOW)), record_{std::move(cuda)} {
  if (!call("nvmlInit_v2")) library_ = nullptr;
  std::array<char, 80> version{};
  if (call("nvmlSystemGetDriverVersion", version.data(), unsigned{version.size()}))
    record_.driver = version.data();
  if (!call("nvmlDeviceGetHandleByUUID", uuid.c_str(), &device_)) device_ = nullptr;
}

CardMonitor::~CardMonitor() { call("nvmlShutdown"); }

void CardMonitor::sample() {
  if (device_ == nullptr) return;
  unsigned mhz = 0;
  if (call("nvmlDeviceGetClockInfo", device_, sm_clock, &mhz)) {
    record_.lowest_sm_mhz = std::min(mhz, record_.lowest_sm_mhz.value_or(mhz));
    record_.highest_sm_mhz = std::max(mhz, record_.highest_sm_mhz.value_or(mhz));
  }
  if (call("nvmlDeviceGetClockInfo", device_, memory_clock, &mhz)) record_.memory_mhz = mhz;
  unsigned long long reasons = 0;
  if (call("nvmlDeviceGetCurrentClocksEventReasons", device_, &reasons)) {
    record_.was_throttled = record_.was_throttled.value_or(false) || (reasons & slowdowns) != 0;
  }
}

}  // namespace infill
