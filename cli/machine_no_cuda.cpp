#include <infill/error.hpp>

#include "bench/calibrate.hpp"
#include "bench/platform.hpp"
#include "cli/machine.hpp"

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

cli::Diagnosis cli::diagnose(int /*ordinal*/, Duration /*limit*/) {
  return {.checks = {{"build", false, no_cuda}}, .gpus = {}};
}

std::string cli::prove_lanes(int /*ordinal*/, const std::string& /*proof*/) {
  throw NoGpuError(no_cuda);
}

std::vector<GpuSpec> cli::visible_gpus() { throw NoGpuError(no_cuda); }

cli::Card cli::find_card(int /*ordinal*/) { throw NoGpuError(no_cuda); }

cli::RecorderLibraries cli::recorder_libraries() { throw NoGpuError(no_cuda); }

}  // namespace infill
