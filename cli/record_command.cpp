#include <fmt/format.h>

#include <infill/error.hpp>

#include "base/process/subprocess.hpp"
#include "bench/card/machine.hpp"
#include "cli/commands.hpp"
#include "profiler/cupti/spool.hpp"
#include "report/text/text_output.hpp"

namespace infill::cli {

int record_command(const Options& options) {
  // Taken first, because starting the driver sets a variable that the program must not inherit.
  Environment environment = current_environment();
  const std::vector<GpuSpec> gpus = visible_gpus();
  const RecorderLibraries libraries = recorder_libraries();
  protect_inputs(options, options.program);
  Spool spool(options.output);

  environment["CUDA_INJECTION64_PATH"] = libraries.injection;
  // Our library hands NVTX on to the very CUPTI that it uses.
  environment["NVTX_INJECTION64_PATH"] = libraries.injection;
  environment[spool_variable] = spool.path();
  const SignalForwarding forwarding;
  const int code = run_subprocess(options.program, environment);
  const RecordingSummary summary = spool.finish(gpus);
  print_warnings(summary.problems);
  if (summary.kernels == 0) {
    const std::string message = fmt::format(
        "{}: no kernel of it was recorded, so {} was not written. Check that it uses the GPU, and "
        "that it keeps CUDA_INJECTION64_PATH in its environment",
        options.program.front(), options.output);
    if (code == 0) throw InputError(message);
    print_warnings({message});
    return code;
  }
  if (summary.dropped + summary.unusable > 0) {
    print_warnings({fmt::format("{} records were dropped, and {} had no times", summary.dropped,
                                summary.unusable)});
  }
  fmt::print(stderr, "infill: recorded {} kernels. Next: infill profile {}\n", summary.kernels,
             options.output);
  return code;
}

}  // namespace infill::cli
