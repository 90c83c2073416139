#pragma once

#include <array>
#include <span>

#include <infill/profile.hpp>

namespace infill {

/// `infill-fit-contention` prints these; the data is from pairs of kernels on an RTX 5090.
struct ContentionConstants {
  double dram_ceiling = 0.7;  ///< The part of DRAM's peak rate at which it is saturated.
  double l2_ceiling = 0.82;
  /// Instructions and L1 accesses share an SM's data path. It is saturated when the issue rate,
  /// plus L1's use times this weight, reaches the ceiling.
  double l1_weight = 2.1;
  double path_ceiling = 1.15;
};

/// An SM's data path, its FMA and FP64 pipes, and whichever other part a kernel keeps busiest.
inline constexpr std::size_t pipe_count = 4;

/// For how long one block keeps each shared part of the card saturated, in units of its kernel's
/// time alone.
struct Usage {
  std::array<float, pipe_count> pipes{};  ///< Of its SM.
  std::array<double, 2> memory{};         ///< DRAM and L2.

  /// Otherwise nothing says which pipe it uses, and it contends for them all.
  [[nodiscard]] bool has_pipe_breakdown() const noexcept {
    return pipes[0] != pipes[1] || pipes[0] != pipes[2] || pipes[0] != pipes[3];
  }
};

/// From the kernel's counters. Where it has none, its blocks' times on an SM and on DRAM stand in.
[[nodiscard]] Usage usage_of(const KernelProfile& kernel, const GpuSpec& gpu, double sm_time,
                             double dram_time, const ContentionConstants& constants);

/// How much longer every access to a memory takes, as a part of its time alone, when kernels that
/// would each keep it busy for `uses` of their time share it. A kernel slows by that times its use.
[[nodiscard]] double queueing_delay(std::span<const double> uses) noexcept;

}  // namespace infill
