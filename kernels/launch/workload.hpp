#pragma once

#include <functional>
#include <optional>
#include <variant>
#include <vector>

#include <infill/scheduler.hpp>

#include "kernels/catalog.hpp"
#include "kernels/check/samples.hpp"
#include "kernels/libraries/cublas.hpp"
#include "runtime/cuda/resolved_kernel.hpp"
#include "runtime/graph/nodes.hpp"

namespace infill::kernels {

/// A `Workload` is a workload with its buffers on the card. Every request computes the
/// same output from the same input. The primary context must be current for every member, including
/// the destructor.
class Workload {
 public:
  /// @throws CudaError, InputError if the workload is faulty, or NoGpuError if the Thrust plugin or
  /// cuBLAS cannot be loaded.
  explicit Workload(const Recipe& recipe);
  Workload(const Workload&) = delete;
  Workload& operator=(const Workload&) = delete;

  /// Submits one request. One that calls a library is submitted as a closure. The workload must
  /// outlive the request.
  Ticket submit(Tenant& tenant) const;

  /// Returns a function that submits one request as `submit` does, except that one which asked
  /// to be captured is submitted as a graph.
  [[nodiscard]] std::function<Ticket()> serve(Tenant tenant) const;

  /// Launches one request directly on `stream`, without infill. A captured one runs as an uncut
  /// graph, and elastic kernels with one thread for each item. The stream may be capturing.
  void launch(CUstream stream) const;

  /// Launches one request as `launch` does, but never as a graph, because a graph keeps to the SMs
  /// on which it was captured.
  void enqueue(CUstream stream) const;

  /// Returns the kernels of one request. The list is empty if it is a closure or a graph.
  [[nodiscard]] const std::vector<KernelLaunch>& kernels() const noexcept { return kernels_; }

  /// Overwrites the output with 0xFF, so that the next check shows whether a request really ran.
  void clear_output() const;

  /// Returns false on the test driver for Thrust's and users' kernels, which compute nothing there.
  [[nodiscard]] bool has_output() const noexcept { return has_output_; }

  /// Returns how many output values differ from the CPU reference, or from its samples if it has
  /// any. No request may be running.
  /// @throws Error if `has_output()` is false.
  [[nodiscard]] std::size_t wrong_values() const;

  /// Runs a request alone, and makes its output the expected one. From then on, `wrong_values`
  /// requires every bit to match.
  /// @throws Error if the output differs from the CPU reference.
  void adopt_run_alone();

 private:
  class Loader;

  [[nodiscard]] const Words& output() const;

  std::string name_;
  Outline::Form form_;
  bool has_output_;
  std::string kernels_of_;  // Whose kernels compute nothing, if `has_output_` is false.
  OwnedStream stream_;      // The stream for uploads and checks.
  OwnedModule module_;
  std::vector<OwnedMemory> buffers_;
  CUdeviceptr output_ = 0;
  std::variant<Answer, Samples> expected_;
  // This buffer is reused, because faulting in fresh pages costs more than the download.
  mutable Words downloaded_;
  std::vector<KernelLaunch> kernels_;
  std::vector<Closure> steps_;  // Each launches one kernel at its natural size, or makes one call.
  std::optional<Gemm> gemm_;
  OwnedGraphExec graph_;
};

/// Returns the mean time of a request when requests are launched directly, back to back, on
/// `stream`.
[[nodiscard]] Duration time_alone(const Workload& workload, CUstream stream);

}  // namespace infill::kernels
