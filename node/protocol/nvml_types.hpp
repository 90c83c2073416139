#pragma once

// The few types of NVML that infill uses. A toolkit may lack nvml.h, where they are defined.

namespace infill::node::nvml {

inline constexpr int success = 0;
inline constexpr int insufficient_size = 7;
inline constexpr int function_not_found = 13;
inline constexpr unsigned uuid_size = 96;

using Device = void*;

struct Memory {
  unsigned long long total;
  unsigned long long free;
  unsigned long long used;
};

struct MemoryV2 {
  unsigned version;
  unsigned long long total;
  unsigned long long reserved;
  unsigned long long free;
  unsigned long long used;
};

struct ProcessInfo {
  unsigned pid;
  unsigned long long memory;  ///< All its bits are set if it is not known.
  unsigned gpu_instance;
  unsigned compute_instance;
};

}  // namespace infill::node::nvml
