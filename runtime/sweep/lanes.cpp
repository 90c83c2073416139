#include "runtime/sweep/lanes.hpp"

#include "profiler/cards/conditions.hpp"
#include "profiler/profile/profile_ops.hpp"
#include "runtime/cuda/context.hpp"
#include "runtime/dispatch/lane_proof.hpp"

namespace infill {

Micros time_less_gap(const Enqueue& enqueue, Stream stream, Duration batch) {
  const Duration period = time_back_to_back(stream, [&] { enqueue(stream); }, batch);
  return std::max<Duration>({period - HostCosts().stream_gap, period / 2, Duration(1)});
}

SpareLane::SpareLane(CUdevice device, int sms) {
  Split split = split_sms(device, static_cast<unsigned>(sms), 1);
  if (split.groups.empty())
    throw CudaError(CUDA_ERROR_NOT_SUPPORTED, "the driver granted no green context");
  green = std::make_shared<GreenContext>(device, std::move(split.groups));
  stream = green->make_stream();
}

int lane_step(CUdevice device) {
  return static_cast<int>(std::max(1U, all_sms(device).sm.minSmPartitionSize));
}

void sweep_if_allowed(CUdevice device, GreenLanes lanes, bool is_library,
                      std::vector<std::string>& warnings, const std::function<void()>& sweep) {
  if (lanes == GreenLanes::off) return;
  const auto warn = [&](const std::string& cause) {
    std::string warning = "its curve over SMs is predicted: " + cause;
    if (std::ranges::count(warnings, warning) == 0) warnings.push_back(std::move(warning));
  };
  const std::optional<LaneProof> proof = load_lane_proof(device_uuid(device), driver().version);
  const bool is_safe = is_library ? proof && proof->libraries : !proof || proof->kernels;
  if (!is_safe && lanes != GreenLanes::all)
    return warn("`infill doctor` has not proved green lanes for this work");
  try {
    sweep();
  } catch (const CudaError& error) {
    if (is_sticky(static_cast<CUresult>(error.code()))) throw;
    warn(error.what());
  }
}

void mark_as_estimated(Profile& profile) noexcept {
  profile.source = Source::estimated;
  for (KernelProfile& kernel : profile.kernels) {
    if (kernel.scaling.source == Source::measured) kernel.scaling.source = Source::estimated;
    if (kernel.elastic) kernel.elastic->source = Source::estimated;
  }
}

void finish_swept(Profile& profile) {
  predict_curves(profile);
  if (!driver().is_test_driver) return;
  mark_as_estimated(profile);
  profile.warnings.emplace_back("its times come from the test driver, and mean nothing");
}

}  // namespace infill
