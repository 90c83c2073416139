// This is a second, small proxy. It stands in front of NVML for a tenant that has a memory limit,
// and shows the limit as the card's size. Servers such as vLLM size their caches from that.

#include <algorithm>
#include <cstring>

#include "node/protocol/nvml_types.hpp"
#include "node/protocol/terms.hpp"
#include "node/proxy/driver.hpp"
#include "node/proxy/memory/tally.hpp"

namespace infill::proxy {
namespace {

namespace nvml = node::nvml;

template <class... Arguments>
int call_real(Symbol& symbol, Arguments... arguments) {
  const auto function = reinterpret_cast<int (*)(Arguments...)>(symbol.address());
  return function != nullptr ? function(arguments...) : nvml::function_not_found;
}

Bytes used_by_tenant(nvml::Device device) {
  static constinit Symbol get_uuid("nvmlDeviceGetUUID");
  node::Text<nvml::uuid_size> uuid{};
  if (call_real(get_uuid, device, uuid.data(), nvml::uuid_size) != nvml::success) return 0;
  // A `Tally` that has set no entry counts all of them as others', this process's too.
  return Tally(uuid.data() + std::strlen("GPU-")).others();
}

template <class Memory>
int read_memory(Symbol& symbol, nvml::Device device, Memory* memory) {
  const int result = call_real(symbol, device, memory);
  const std::optional<node::Terms> terms = node::terms_of_environment();
  if (result != nvml::success || !terms || terms->limit <= 0) return result;
  const Bytes left = std::max<Bytes>(terms->limit - used_by_tenant(device), 0);
  memory->total = std::min(memory->total, static_cast<unsigned long long>(terms->limit));
  memory->free = std::min(memory->free, static_cast<unsigned long long>(left));
  memory->used = memory->total - memory->free;
  if constexpr (requires { memory->reserved; }) memory->reserved = 0;
  return result;
}

}  // namespace

extern "C" [[gnu::visibility("default")]] int nvmlDeviceGetMemoryInfo(nvml::Device device,
                                                                      nvml::Memory* memory) {
  static constinit Symbol real("nvmlDeviceGetMemoryInfo");
  return read_memory(real, device, memory);
}

extern "C" [[gnu::visibility("default")]] int nvmlDeviceGetMemoryInfo_v2(nvml::Device device,
                                                                         nvml::MemoryV2* memory) {
  static constinit Symbol real("nvmlDeviceGetMemoryInfo_v2");
  return read_memory(real, device, memory);
}

}  // namespace infill::proxy
