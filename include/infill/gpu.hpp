#pragma once

#include <compare>
#include <string>

#include <infill/units.hpp>

namespace infill {

/// A CUDA compute capability, such as 9.0 for an H100.
struct ComputeCapability {
  int major = 0;
  int minor = 0;

  friend auto operator<=>(const ComputeCapability&, const ComputeCapability&) = default;
  friend bool operator==(const ComputeCapability&, const ComputeCapability&) = default;
};

/// The properties of a card (a GPU). `Scheduler::gpu` returns those of a real one.
struct GpuSpec {
  /// The name of the model, such as "NVIDIA H100 SXM".
  std::string name;
  /// The compute capability.
  ComputeCapability capability;
  /// The number of streaming multiprocessors (SMs).
  int sms = 0;
  /// The most threads that can be resident on one SM.
  int threads_per_sm = 0;
  /// The most blocks that can be resident on one SM.
  int blocks_per_sm = 0;
  /// The shared memory of one SM.
  Bytes shared_per_sm = 0;
  /// The size of the device memory, or 0 if it is unknown.
  Bytes memory = 0;
  /// The size of the L2 cache.
  Bytes l2 = 0;
  /// The clock rate of the SMs.
  double clock_mhz = 0;
  /// The peak bandwidth of the device memory.
  double dram_gb_per_s = 0;
  /// Whether `l2`, `clock_mhz` and `dram_gb_per_s` were taken from the most similar card in
  /// infill's table, which does not list this one.
  bool rates_assumed = false;
  /// The part of `dram_gb_per_s` that a streaming kernel reaches.
  double sustained_dram_share = 0;
  /// The dense peak rate of the tensor cores on FP16 operands, or 0 without tensor cores.
  double fp16_tflops = 0;
  /// The same rate on TF32 operands, or 0 if the card does not support them.
  double tf32_tflops = 0;
  /// The power limit. A part of a card has its SMs' part of it.
  double watts = 0;

  friend bool operator==(const GpuSpec&, const GpuSpec&) = default;
};

}  // namespace infill
