#include "profiler/cupti/api.hpp"

#include <cstdlib>

#include <infill/error.hpp>

#include "profiler/shared_library.hpp"

namespace infill {
namespace {

constexpr const char* library_name = "libcupti.so.13";

CuptiApi load() {
  const char* const chosen = std::getenv("INFILL_CUPTI");  // NOLINT(concurrency-mt-unsafe)
  void* const library = chosen != nullptr && *chosen != '\0' ? dlopen(chosen, RTLD_NOW)
                                                             : open_cuda_library(library_name);
  if (library == nullptr) {
    throw NoGpuError("CUPTI 13 was not found (" + loader_error() +
                     "). Install the CUDA 13 toolkit or the nvidia-cuda-cupti wheel, or set "
                     "INFILL_CUPTI to the path of libcupti.so.13");
  }

  CuptiApi api;
  api.library = library;
#define INFILL_LOAD(name)                                       \
  api.name = find_function<decltype(api.name)>(library, #name); \
  if (api.name == nullptr) throw NoGpuError("CUPTI lacks " #name ". Install CUPTI 13");
  INFILL_CUPTI_FUNCTIONS(INFILL_LOAD)
#undef INFILL_LOAD

  Dl_info origin{};
  dladdr(reinterpret_cast<void*>(api.cuptiGetVersion), &origin);
  api.path = origin.dli_fname;
  // Within a major version, newer records only add fields at their ends.
  std::uint32_t version = 0;
  if (api.cuptiGetVersion(&version) != CUPTI_SUCCESS || version / 10000 != 13) {
    throw NoGpuError(api.path + " has API version " + std::to_string(version) +
                     ", whose records infill cannot read. Install CUPTI 13");
  }
  return api;
}

}  // namespace

const CuptiApi& cupti() {
  // Never destroyed: CUPTI delivers buffers while the process exits.
  static const CuptiApi* const api = new CuptiApi(load());
  return *api;
}

}  // namespace infill
