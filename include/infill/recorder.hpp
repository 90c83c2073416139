#pragma once

#include <filesystem>
#include <memory>

#include <infill/error.hpp>
#include <infill/profile.hpp>

namespace infill {

/// Profiles a stretch of this process, such as a warm-up, on all its threads. CUPTI slows launches
/// while it is attached, and is detached once the recorder stops.
///
/// NVTX ranges are seen if the recorder is made before the first NVTX call of the library that
/// marks them; for that it sets NVTX_INJECTION64_PATH, unless that is set.
class Recorder {
 public:
  /// With `keep_as`, `stop` also leaves the recording in that file.
  /// @throws NoGpuError, InputError, or Error when another profiler or recorder has CUPTI.
  explicit Recorder(const std::filesystem::path& keep_as = {});
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;
  /// Discards the recording, unless it was stopped.
  ~Recorder();

  /// Ends one request and begins the next, as a step of PyTorch's profiler does. What is launched
  /// before the first call belongs to no request.
  /// @throws Error once the recorder has stopped.
  void next_request();

  /// Waits for the work that was launched on the devices' primary contexts, and detaches.
  /// @throws InputError when no kernel ran, CudaError, or Error when called again.
  Profile stop(const LoadOptions& options = {});

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace infill
