#include "node/daemon/cards.hpp"

#include <array>
#include <vector>

namespace infill::node {

Cards::Cards() {
  unsigned count = 0;
  nvml_.call("nvmlDeviceGetCount_v2", &count);
  for (unsigned index = 0; index < count; ++index) {
    nvml::Device device = nullptr;
    std::array<char, nvml::uuid_size> uuid{};
    if (nvml_.call("nvmlDeviceGetHandleByIndex_v2", index, &device) == nvml::success &&
        nvml_.call("nvmlDeviceGetUUID", device, uuid.data(), nvml::uuid_size) == nvml::success)
      cards_[uuid.data() + std::string_view("GPU-").size()] = {static_cast<int>(index), device};
  }
}

std::optional<Cards::Reading> Cards::read(const std::string& id) const {
  const auto card = cards_.find(id);
  nvml::Memory memory{};
  if (card == cards_.end() ||
      nvml_.call("nvmlDeviceGetMemoryInfo", card->second.device, &memory) != nvml::success)
    return std::nullopt;
  std::vector<nvml::ProcessInfo> processes;
  int result = nvml::insufficient_size;
  // Processes may start between two calls, so the list is made longer than NVML asks for.
  for (unsigned count = 0; result == nvml::insufficient_size; processes.resize(count)) {
    processes.resize(count += 32);
    result = nvml_.call("nvmlDeviceGetComputeRunningProcesses_v3", card->second.device, &count,
                        processes.data());
  }
  if (result != nvml::success) return std::nullopt;
  Reading reading{static_cast<Bytes>(memory.free)};
  for (const nvml::ProcessInfo& process : processes) {
    const auto bytes = static_cast<Bytes>(process.memory);
    reading.processes[static_cast<pid_t>(process.pid)] =
        bytes >= 0 ? std::optional(bytes) : std::nullopt;
  }
  return reading;
}

}  // namespace infill::node
