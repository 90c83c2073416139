#pragma once

#include <functional>
#include <optional>

#include <infill/scheduler.hpp>

#include "runtime/cuda/green.hpp"
#include "runtime/sweep/stopwatch.hpp"

// This file has what all sweeps share. Everything in it needs the primary context to be current,
// and may throw `CudaError`.

namespace infill {

using Enqueue = std::function<void(Stream)>;

/// Returns the time of the enqueued work when it runs back to back, less the gap that follows it on
/// a stream. `batch` is the length of each timed batch.
[[nodiscard]] Micros time_less_gap(const Enqueue& enqueue, Stream stream,
                                   Duration batch = std::chrono::milliseconds(10));

/// A `SpareLane` is a green context of about the SMs asked for, with a stream on it.
struct SpareLane {
  SpareLane(CUdevice device, int sms);

  std::shared_ptr<const GreenContext> green;
  OwnedStream stream;
};

/// Returns the number of SMs in the smallest green context.
[[nodiscard]] int lane_step(CUdevice device);

/// Calls `sweep`, which runs work on narrow lanes, if that is allowed. Kernels may use lanes unless
/// `doctor`'s proof failed, and library work needs a proof that passed. If the sweep is refused or
/// fails, this adds the cause to `warnings`, unless `lanes` is off.
void sweep_if_allowed(CUdevice device, GreenLanes lanes, bool is_library,
                      std::vector<std::string>& warnings, const std::function<void()>& sweep);

/// Marks the profile, and each of its measured curves, as an estimate.
void mark_as_estimated(Profile& profile) noexcept;

/// Predicts the curves that were not swept. On the test driver, it marks the profile as not
/// measured.
void finish_swept(Profile& profile);

}  // namespace infill
