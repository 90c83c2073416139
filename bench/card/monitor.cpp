#include "bench/card/monitor.hpp"

#include <algorithm>
#include <array>

namespace infill {
namespace {

// These values are copied from nvml.h, which a toolkit may lack.
constexpr int sm_clock = 1;
constexpr int memory_clock = 2;
// These bits are the power cap, the hardware slowdown, the two thermal slowdowns and the power
// brake.
constexpr unsigned long long slowdowns = 0x4U | 0x8U | 0x20U | 0x40U | 0x80U;

}  // namespace

CardMonitor::CardMonitor(const std::string& uuid, std::string cuda) : record_{std::move(cuda)} {
  std::array<char, 80> version{};
  if (nvml_.works("nvmlSystemGetDriverVersion", version.data(), unsigned{version.size()}))
    record_.driver = version.data();
  if (!nvml_.works("nvmlDeviceGetHandleByUUID", uuid.c_str(), &device_)) device_ = nullptr;
}

void CardMonitor::sample() {
  if (device_ == nullptr) return;
  unsigned mhz = 0;
  if (nvml_.works("nvmlDeviceGetClockInfo", device_, sm_clock, &mhz)) {
    record_.lowest_sm_mhz = std::min(mhz, record_.lowest_sm_mhz.value_or(mhz));
    record_.highest_sm_mhz = std::max(mhz, record_.highest_sm_mhz.value_or(mhz));
  }
  if (nvml_.works("nvmlDeviceGetClockInfo", device_, memory_clock, &mhz)) record_.memory_mhz = mhz;
  unsigned long long reasons = 0;
  if (nvml_.works("nvmlDeviceGetCurrentClocksEventReasons", device_, &reasons)) {
    record_.was_throttled = record_.was_throttled.value_or(false) || (reasons & slowdowns) != 0;
  }
}

}  // namespace infill
