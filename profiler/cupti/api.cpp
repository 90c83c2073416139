#include "profiler/cupti/api.hpp"

#include <cstdlib>
#include <vector>

#include <infill/error.hpp>

#include "base/process/shared_library.hpp"

namespace infill {
namespace {

// CUPTI's API versions were small numbers up to CUDA 12.9, and are 130000 and up for CUDA 13.
constexpr std::uint32_t cupti_of_cuda_12_5 = 23;

// Returns whether infill can read this CUPTI version's records. Within the accepted versions, newer
// records only add fields after those that infill reads.
bool has_readable_records(std::uint32_t version) {
  return (version >= cupti_of_cuda_12_5 && version < 100) || version / 10000 == 13;
}

// Asking for the version does not start the driver, so this is safe while the driver starts.
bool driver_is_older_than_13() {
  void* const library = dlopen("libcuda.so.1", RTLD_NOW);
  if (library == nullptr) return false;
  const auto get_version = find_function<CUresult (*)(int*)>(library, "cuDriverGetVersion");
  int version = 0;
  return get_version != nullptr && get_version(&version) == CUDA_SUCCESS && version < 13000;
}

void* open_cupti() {
  const char* const chosen = std::getenv("INFILL_CUPTI");  // NOLINT(concurrency-mt-unsafe)
  if (chosen != nullptr && *chosen != '\0') {
    if (void* const library = dlopen(chosen, RTLD_NOW)) return library;
    throw NoGpuError("CUPTI was not found (" + loader_error() + "). Correct INFILL_CUPTI");
  }
  const bool is_old = driver_is_older_than_13();
  std::vector<std::string> names = {"libcupti.so.12"};
  if (!is_old) names.insert(names.begin(), "libcupti.so.13");
  // A second CUPTI beside the program's own, even of another version, would fight over the driver.
  for (const std::string& name : names) {
    if (void* const library = dlopen(name.c_str(), RTLD_NOW | RTLD_NOLOAD)) return library;
  }
  std::string reason;
  for (const std::string& name : names) {
    if (void* const library = open_cuda_library(name)) return library;
    if (reason.empty()) reason = loader_error();
  }
  throw NoGpuError("CUPTI was not found (" + reason + "). Install the CUDA " +
                   (is_old ? "12 toolkit or the nvidia-cuda-cupti-cu12 wheel"
                           : "13 toolkit or the nvidia-cuda-cupti wheel") +
                   ", or set INFILL_CUPTI to the path of " + names.front());
}

CuptiApi load() {
  void* const library = open_cupti();
  CuptiApi api;
  api.library = library;
#define INFILL_LOAD(name)                                       \
  api.name = find_function<decltype(api.name)>(library, #name); \
  if (api.name == nullptr) throw NoGpuError("CUPTI lacks " #name ". Install CUPTI 12.5 or later");
  INFILL_CUPTI_FUNCTIONS(INFILL_LOAD)
#undef INFILL_LOAD
  api.cuptiActivityEnableAllSyncRecords =
      find_function<decltype(api.cuptiActivityEnableAllSyncRecords)>(
          library, "cuptiActivityEnableAllSyncRecords");

  Dl_info origin{};
  dladdr(reinterpret_cast<void*>(api.cuptiGetVersion), &origin);
  api.path = origin.dli_fname;
  std::uint32_t version = 0;
  if (api.cuptiGetVersion(&version) != CUPTI_SUCCESS || !has_readable_records(version)) {
    throw NoGpuError(api.path + " has API version " + std::to_string(version) +
                     ", whose records infill cannot read. Install CUPTI 12.5 to 13");
  }
  return api;
}

}  // namespace

const CuptiApi& cupti() {
  // The object is never destroyed, because CUPTI delivers buffers while the process exits.
  static const CuptiApi* const api = new CuptiApi(load());
  return *api;
}

}  // namespace infill
