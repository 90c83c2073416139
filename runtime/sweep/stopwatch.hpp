#pragma once

#include <algorithm>
#include <array>
#include <chrono>

#include <infill/units.hpp>

#include "runtime/cuda/driver.hpp"

namespace infill {

/// Returns whether the event has completed, without waiting for it.
/// @throws CudaError
[[nodiscard]] inline bool has_passed(CUevent event) {
  const CUresult result = driver().cuEventQuery(event);
  if (result != CUDA_ERROR_NOT_READY) check_cuda(result, "cuEventQuery");
  return result == CUDA_SUCCESS;
}

inline void poll_until_done(CUevent event) {
  while (!has_passed(event)) {
  }
}

template <class Action>
[[nodiscard]] Duration time_of(Action action) {
  const auto start = std::chrono::steady_clock::now();
  action();
  return std::chrono::steady_clock::now() - start;
}

/// Returns the time that each call of `enqueue` adds to `stream`, as the median of five batches.
/// The batch size first doubles until a batch takes `length`, which also loads the kernels and
/// raises the clocks.
template <class Enqueue>
[[nodiscard]] Duration time_back_to_back(CUstream stream, Enqueue enqueue,
                                         Duration length = std::chrono::milliseconds(10)) {
  int count = 1;
  const auto batch = [&] {
    for (int i = 0; i < count; ++i) enqueue();
    INFILL_CU(cuStreamSynchronize, stream);
  };
  batch();
  while (time_of(batch) < length) count *= 2;
  std::array<Duration, 5> times{};
  for (Duration& time : times) time = time_of(batch) / count;
  std::ranges::sort(times);
  return times[times.size() / 2];
}

}  // namespace infill
