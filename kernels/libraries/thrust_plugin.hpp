#pragma once

#include <cstddef>
#include <cstdint>

struct CUstream_st;

// This header is the interface of libinfill_thrust.so. Thrust needs the real CUDA runtime, which
// needs a real driver, so Thrust's code is kept in a library that is loaded only on a card.

namespace infill::kernels {

enum class ThrustAlgorithm : int {
  sort,
  scan,  ///< The running sum of the scrambled inputs.
  reduce,
};

/// Returns a size of scratch space that is enough for any of the algorithms on `count` values.
[[nodiscard]] constexpr std::size_t thrust_scratch_bytes(std::size_t count) noexcept {
  return (5 * count) + (std::size_t{1} << 20U);
}

}  // namespace infill::kernels

/// Enqueues the algorithm on `stream`. The call neither allocates nor waits, so a graph can capture
/// it. Returns null on success, or else an error message that is valid until this thread's next
/// call.
extern "C" __attribute__((visibility("default"))) const char* infill_thrust_run(
    infill::kernels::ThrustAlgorithm algorithm, std::uint32_t* out, const std::uint32_t* in,
    int count, char* scratch, std::size_t scratch_bytes, CUstream_st* stream);
