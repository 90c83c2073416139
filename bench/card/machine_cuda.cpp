#include <fmt/format.h>

#include "base/input/input_file.hpp"
#include "base/output/temporary_folder.hpp"
#include "base/process/shared_library.hpp"
#include "base/process/subprocess.hpp"
#include "base/units.hpp"
#include "bench/card/machine.hpp"
#include "kernels/launch/workload.hpp"
#include "kernels/probes/lane_proofs.hpp"
#include "profiler/cards/gpu_table.hpp"
#include "profiler/cupti/api.hpp"
#include "runtime/cuda/context.hpp"
#include "runtime/dispatch/lane_proof.hpp"

namespace infill {
namespace {

// Runs one request through the scheduler, and compares its output with the CPU's.
std::string try_workload(int ordinal, std::string_view name) {
  const PrimaryContext context(ordinal);
  const ContextScope scope(context);
  const kernels::Workload workload(kernels::find_builtin(name));
  Scheduler scheduler({.gpu = ordinal});
  Tenant tenant = scheduler.add_tenant();
  workload.submit(tenant).wait();
  if (const std::size_t wrong = workload.wrong_values(); wrong > 0) {
    throw Error(fmt::format("{} output values differ from the CPU reference", wrong));
  }
  return fmt::format("builtin:{} ran on GPU {} and matched the CPU", name, ordinal);
}

std::string describe_streams(int ordinal) {
  const PrimaryContext context(ordinal);
  const ContextScope scope(context);
  const auto [least, greatest] = priority_range();
  if (least == greatest) throw Error("there is one priority level, so targets get less protection");
  return fmt::format("{} priority levels, {} connections", least - greatest + 1,
                     driver().connections);
}

// `TimedOut` marks a proof that ran out of time. That proves little, since a busy card is slow too.
class TimedOut : public Error {
 public:
  using Error::Error;
};

// Runs one part of the lane proof in a subprocess, and returns the last line that it printed.
std::string prove_in_subprocess(int ordinal, const char* proof, Duration limit) {
  const TemporaryFolder folder;
  const int code = run_subprocess({std::filesystem::read_symlink("/proc/self/exe"), "doctor",
                                   "--gpu", std::to_string(ordinal), "--prove", proof},
                                  current_environment(), folder / "output", limit);
  std::string last_line(InputFile(folder / "output").whole());
  last_line.erase(last_line.find_last_not_of('\n') + 1);
  last_line.erase(0, last_line.rfind('\n') + 1);
  if (code == 0) return last_line;
  if (code == timed_out) throw TimedOut("it hung for " + format_time(limit));
  if (constexpr std::string_view prefix = "infill: error: "; last_line.starts_with(prefix)) {
    last_line.erase(0, prefix.size());
  } else {
    last_line = fmt::format("it ended with code {}", code);
  }
  throw Error(last_line + ". Such work will run on priority streams");
}

// Tries one part of the lane proof, and returns whether it holds. A part that times out keeps its
// earlier result, `held_before`.
bool prove_part(Diagnosis& diagnosis, int ordinal, const char* part, Duration limit,
                bool held_before) {
  Diagnosis::Check check{fmt::format("green {}", part)};
  bool holds = false;
  try {
    check.detail = prove_in_subprocess(ordinal, part, limit);
    check.ok = holds = true;
  } catch (const TimedOut& error) {
    holds = held_before;
    check.detail =
        fmt::format("{}. {}", error.what(),
                    holds ? "The earlier proof is kept. Try again on an idle card, or raise --limit"
                          : "Such work will run on priority streams");
  } catch (const Error& error) {
    check.detail = error.what();
  }
  diagnosis.checks.push_back(std::move(check));
  return holds;
}

LaneProof prove_both_parts(Diagnosis& diagnosis, int ordinal, Duration limit,
                           const LaneProof& earlier) {
  if (!prove_part(diagnosis, ordinal, "kernels", limit, earlier.kernels)) return {};
  if (!diagnosis.checks.back().ok) return earlier;
  return {true, prove_part(diagnosis, ordinal, "libraries", limit, earlier.libraries)};
}

}  // namespace

std::vector<GpuSpec> visible_gpus() { return query_gpus(); }

Card find_card(int ordinal) {
  if (const int count = std::max(1, cuda_device_count()); ordinal < 0 || ordinal >= count) {
    throw NoGpuError(fmt::format("there is no GPU {}. Give --gpu 0 to {}", ordinal, count - 1));
  }
  const CUdevice device = cuda_device(ordinal);
  Card card{ordinal, query_gpu(ordinal), device_uuid(device), cuda_version_text(driver().version)};
  if (device_attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_MODE) != CU_COMPUTEMODE_DEFAULT) {
    card.no_time_slicing = "the card's compute mode admits one process";
  }
  if (device_attribute(device, CU_DEVICE_ATTRIBUTE_MPS_ENABLED) != 0)
    card.no_time_slicing = "MPS is running";
  return card;
}

RecorderLibraries recorder_libraries() {
  std::filesystem::path library = bundled_library("libinfill_inject.so");
  if (!std::filesystem::exists(library)) {
    throw NoGpuError(library.string() +
                     " is missing. Keep bin/ and lib/ together, or run `make build`");
  }
  return {library, cupti().path};
}

std::string prove_lanes(int ordinal, const std::string& proof) {
  return proof == "libraries" ? probes::prove_library_lanes(ordinal)
                              : probes::prove_kernel_lanes(ordinal);
}

Diagnosis diagnose(int ordinal, Duration limit) {
  Diagnosis diagnosis;
  const auto check = [&](const char* name, auto examine) {
    try {
      diagnosis.checks.push_back({name, true, examine()});
    } catch (const Error& error) {
      diagnosis.checks.push_back({name, false, error.what()});
    }
    return diagnosis.checks.back().ok;
  };

  check("build", [] { return "with " + cuda_version_text(CUDA_VERSION); });
  const bool has_gpu = check("driver",
                             [] {
                               return cuda_version_text(driver().version) +
                                      (driver().is_test_driver ? ", the test driver" : "");
                             }) &&
                       check("gpu", [&] {
                         diagnosis.gpus = query_gpus();
                         return fmt::format("{} visible; GPU {} is {}", diagnosis.gpus.size(),
                                            ordinal, describe(query_gpu(ordinal)));
                       });
  if (has_gpu) {
    check("streams", [&] { return describe_streams(ordinal); });
    diagnosis.can_run = check("kernels", [&] { return try_workload(ordinal, "heat-tiny"); });
    // A driver of an older CUDA version cannot run the built-in kernels, but the runtime library
    // does not need them.
    diagnosis.can_serve = diagnosis.can_run || driver().version / 1000 < CUDA_VERSION / 1000;
    check("thrust", [&] { return try_workload(ordinal, "scan-small"); });
  }
  diagnosis.can_record = check("cupti", [] { return recorder_libraries().cupti; }) && has_gpu;
  // The lane proof is left as it is if no kernel runs, since such a card says nothing about lanes.
  if (diagnosis.can_run) {
    const std::string uuid = device_uuid(cuda_device(ordinal));
    const LaneProof earlier = load_lane_proof(uuid, driver().version).value_or(LaneProof{});
    const LaneProof proof = prove_both_parts(diagnosis, ordinal, limit, earlier);
    check("lane proof", [&] {
      save_lane_proof(uuid, driver().version, proof);
      return "saved in your cache as " + lane_proof_path(uuid).filename().string();
    });
  }
  return diagnosis;
}

}  // namespace infill
