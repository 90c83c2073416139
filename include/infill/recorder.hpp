#pragma once

#include <filesystem>
#include <memory>

#include <infill/error.hpp>
#include <infill/profile.hpp>

namespace infill {

/// Records the kernels that all threads of this process launch during a stretch of time, such as a
/// warm-up, and makes a profile of them. CUPTI slows launches while it is attached, and is detached
/// once the recorder stops.
///
/// The recorder sees a library's NVTX ranges only if it is made before that library's first NVTX
/// call. To see them it sets NVTX_INJECTION64_PATH, unless that variable is already set.
class Recorder {
 public:
  /// Starts recording. If `keep_as` is given, `stop` also leaves the recording in that file.
  /// @throws NoGpuError when there is no GPU or no CUPTI.
  /// @throws InputError when the recording cannot be written.
  /// @throws Error when another profiler or recorder is using CUPTI.
  explicit Recorder(const std::filesystem::path& keep_as = {});
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;
  /// Discards the recording, unless `stop` has been called.
  ~Recorder();

  /// Ends one request and begins the next, as a step of PyTorch's profiler does. Work that is
  /// launched before the first call belongs to no request.
  /// @throws Error when the recorder has stopped.
  void next_request();

  /// Waits for the work that was launched on the devices' primary contexts, detaches CUPTI, and
  /// returns the profile.
  /// @throws InputError when no kernel ran.
  /// @throws CudaError when that work failed.
  /// @throws Error when the recorder has already stopped.
  Profile stop(const LoadOptions& options = {});

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace infill
