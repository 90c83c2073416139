#pragma once

#include <compare>
#include <string>

#include <infill/units.hpp>

namespace infill {

struct ComputeCapability {
  int major = 0;
  int minor = 0;

  friend auto operator<=>(const ComputeCapability&, const ComputeCapability&) = default;
};

/// What infill knows of a card.
struct GpuSpec {
  std::string name;
  ComputeCapability capability;
  int sms = 0;
  int threads_per_sm = 0;
  int blocks_per_sm = 0;
  Bytes shared_per_sm = 0;
  Bytes memory = 0;  ///< 0 when unknown.
  Bytes l2 = 0;
  double clock_mhz = 0;
  double dram_gb_per_s = 0;
  /// The three figures above were taken from the most similar card in infill's table.
  bool rates_assumed = false;

  friend bool operator==(const GpuSpec&, const GpuSpec&) = default;
};

}  // namespace infill
