#include <fmt/format.h>

#include <infill/error.hpp>

#include "base/process/signals.hpp"
#include "base/process/subprocess.hpp"
#include "bench/card/machine.hpp"
#include "cli/commands/commands.hpp"
#include "cli/outputs.hpp"
#include "profiler/cupti/spool.hpp"
#include "report/text/messages.hpp"

namespace infill::cli {
namespace {

// Returns an unused name for a failed run's recording: failed-1-NAME, beside NAME.
std::string name_for_failed_run(const std::filesystem::path& output) {
  for (int number = 1;; ++number) {
    const std::filesystem::path path =
        output.parent_path() / fmt::format("failed-{}-{}", number, output.filename().string());
    std::error_code ignored;
    if (!exists(symlink_status(path, ignored))) return path;
  }
}

// Returns why the recording must not go to the path that was asked for, or an empty text if it may.
std::string reason_to_keep_output(const Options& options, const OutputRule& rule,
                                  const Spool& spool, int code) {
  try {
    rule.check(options.output, OutputKind::recording);
  } catch (const InputError&) {
    return "another file took the name during the run";
  }
  if (options.force || destination_of(options.output).is_stream ||
      !is_output_of_kind(options.output, OutputKind::recording)) {
    return {};
  }
  // Stopping a server with Ctrl-C is the usual end of a recording, and not a failure.
  if (code != 0 && !SignalForwarding::has_seen_signal())
    return fmt::format("{} failed with code {}", options.program.front(), code);
  return spool.is_cut_off() ? "the new recording is incomplete" : "";
}

}  // namespace

int record_command(const Options& options) {
  // The environment is copied first, because starting the CUDA driver sets a variable that the
  // recorded program must not inherit.
  Environment environment = current_environment();
  const std::vector<GpuSpec> gpus = visible_gpus();
  const RecorderLibraries libraries = recorder_libraries();
  const OutputRule rule = output_rule(options);
  Spool spool(options.output, rule);

  environment["CUDA_INJECTION64_PATH"] = libraries.injection;
  // The injected library forwards NVTX calls to the same copy of CUPTI that it records with.
  environment["NVTX_INJECTION64_PATH"] = libraries.injection;
  environment[spool_variable] = spool.path();
  const SignalForwarding forwarding;
  const int code = run_subprocess(options.program, environment);
  if (spool.is_cut_off())
    print_warnings({"not every record could be saved. Check that the disk has room"});
  const std::string reason = reason_to_keep_output(options, rule, spool, code);
  const std::string output = reason.empty() ? options.output : name_for_failed_run(options.output);
  spool.redirect(output);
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
  if (!reason.empty()) print_warnings({fmt::format("{}, so {} was kept", reason, options.output)});
  if (summary.dropped + summary.unusable > 0) {
    print_warnings({fmt::format("{} records were dropped, and {} had no times", summary.dropped,
                                summary.unusable)});
  }
  fmt::print(stderr, "infill: recorded {} kernels. Next: infill profile {}\n", summary.kernels,
             output);
  return code;
}

}  // namespace infill::cli
