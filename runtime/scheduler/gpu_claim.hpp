#pragma once

#include <atomic>

namespace infill {

/// Ensures that a GPU has only one scheduler in this process. Two schedulers would each plan as if
/// they had the whole GPU.
class GpuClaim {
 public:
  /// @throws InputError when the GPU is already claimed.
  explicit GpuClaim(int ordinal);
  GpuClaim(const GpuClaim&) = delete;
  GpuClaim& operator=(const GpuClaim&) = delete;
  ~GpuClaim() { release(); }

  /// Lets another scheduler claim the GPU. Later calls do nothing.
  void release() noexcept;

 private:
  int ordinal_;
  std::atomic<bool> is_held_ = true;
};

}  // namespace infill
