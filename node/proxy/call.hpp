#pragma once

#include <cstdint>

#include <cuda.h>

namespace infill::proxy {

/// A `Call` is a call of the program's that the proxy has caught. Invoking it passes the call on to
/// the driver, with the program's arguments.
class Call {
 public:
  /// `function` is the driver's. `is_per_thread` says whether it takes a null stream to mean the
  /// thread's own default stream.
  template <class Forward>
  Call(const Forward& forward, const void* function, bool is_per_thread) noexcept
      : forward_(&forward),
        function_(function),
        invoke_([](const void* stored) { return (*static_cast<const Forward*>(stored))(); }),
        is_per_thread_(is_per_thread) {}

  CUresult operator()() const { return invoke_(forward_); }

  [[nodiscard]] const void* function() const noexcept { return function_; }

  /// Returns the stream that the call means by `given`, which is never null.
  [[nodiscard]] CUstream stream(CUstream given = nullptr) const noexcept {
    if (given != nullptr) return given;
    return is_per_thread_ ? CU_STREAM_PER_THREAD : CU_STREAM_LEGACY;
  }

 private:
  const void* forward_;
  const void* function_;
  CUresult (*invoke_)(const void*);
  bool is_per_thread_;
};

/// `Work` says what a call launches.
struct Work {
  std::uint64_t kind = 0;  ///< Launches of one kind are taken to last about as long as each other.
  CUfunction function = nullptr;  ///< This is null for a graph or a copy.
  bool is_copy = false;
};

}  // namespace infill::proxy
