#include <infill/error.hpp>

#include "bench/card/calibrate.hpp"
#include "bench/card/machine.hpp"
#include "bench/platform/platform.hpp"

namespace infill {
namespace {

constexpr const char* no_cuda =
    "this infill was built without a CUDA 13 toolkit. Run `scripts/install-deps cuda`, and then "
    "`make build`";

}  // namespace

std::unique_ptr<Platform> make_card_platform(Scenario& /*scenario*/,
                                             const CardOptions& /*options*/) {
  throw NoGpuError(no_cuda);
}

void serve_as_host() { throw NoGpuError(no_cuda); }

DeviceFile measure_card(int /*ordinal*/) { throw NoGpuError(no_cuda); }

Diagnosis diagnose(int /*ordinal*/, Duration /*limit*/) {
  return {.checks = {{"build", false, no_cuda}}, .gpus = {}};
}

std::string prove_lanes(int /*ordinal*/, const std::string& /*proof*/) {
  throw NoGpuError(no_cuda);
}

std::vector<GpuSpec> visible_gpus() { throw NoGpuError(no_cuda); }

Card find_card(int /*ordinal*/) { throw NoGpuError(no_cuda); }

RecorderLibraries recorder_libraries() { throw NoGpuError(no_cuda); }

}  // namespace infill
