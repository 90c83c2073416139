#pragma once

#include <atomic>

namespace infill {

/// Keeps a GPU to one scheduler in this process. Two would each plan as if they had all of it.
class GpuClaim {
 public:
  /// @throws InputError when it is claimed.
  explicit GpuClaim(int ordinal);
  GpuClaim(const GpuClaim&) = delete;
  GpuClaim& operator=(const GpuClaim&) = delete;
  ~GpuClaim() { release(); }

  void release() noexcept;

 private:
  int ordinal_;
  std::atomic<bool> is_held_ = true;
};

}  // namespace infill
