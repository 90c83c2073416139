#pragma once

#include <functional>
#include <optional>
#include <variant>
#include <vector>

#include <infill/scheduler.hpp>

#include "kernels/check/samples.hpp"
#include "kernels/workloads/cublas.hpp"
#include "runtime/graph/nodes.hpp"

namespace infill::kernels {

/// A `Workload` is a built-in workload with its buffers on the card. Every request computes the
/// same output from the same input. The primary context must be current for every member, including
/// the destructor.
class Workload {
 public:
  /// @throws CudaError, or NoGpuError if the Thrust plugin or cuBLAS cannot be loaded.
  explicit Workload(const Builtin& builtin);
  Workload(const Workload&) = delete;
  Workload& operator=(const Workload&) = delete;

  /// Submits one request. Thrust and cuBLAS workloads are submitted as closures. The workload must
  /// outlive the request.
  Ticket submit(Tenant& tenant) const;

  /// Returns a function that submits one request as `submit` does, except that `mlp` is submitted
  /// as a captured request.
  [[nodiscard]] std::function<Ticket()> serve(Tenant tenant) const;

  /// Launches one request directly on `stream`, without infill. `mlp` runs as an uncut graph, and
  /// elastic kernels with one thread for each item. The stream may be capturing.
  void launch(CUstream stream) const;

  /// Launches one request as `launch` does, but never as a graph, because a graph keeps to the SMs
  /// on which it was captured.
  void enqueue(CUstream stream) const;

  /// Returns the kernels of one request. The list is empty for Thrust and cuBLAS workloads.
  [[nodiscard]] const std::vector<KernelLaunch>& kernels() const noexcept { return kernels_; }

  /// Overwrites the output with 0xFF, so that the next check shows whether a request really ran.
  void clear_output() const;

  /// Returns false for Thrust's workloads on the test driver, where their kernels compute nothing.
  [[nodiscard]] bool has_output() const noexcept { return has_output_; }

  /// Returns how many output values differ from the CPU reference, or for a large workload from the
  /// reference's samples. No request may be running.
  /// @throws Error if `has_output()` is false.
  [[nodiscard]] std::size_t wrong_values() const;

  /// Runs a request alone, and makes its output the expected one. From then on, `wrong_values`
  /// requires every bit to match.
  /// @throws Error if the output differs from the CPU reference.
  void adopt_run_alone();

 private:
  void prepare_plain(const Builtin& builtin);
  void prepare_thrust(const Builtin& builtin);
  void prepare_perceptron(const Builtin& builtin);
  [[nodiscard]] KernelLaunch launch_of(const ElasticKernel& kernel) const;
  [[nodiscard]] const Words& output() const;

  std::string_view name_;
  bool has_output_;
  OwnedStream stream_;  // The stream for uploads and checks.
  OwnedModule module_;
  std::vector<OwnedMemory> inputs_;
  OwnedMemory scratch_;
  OwnedMemory output_;
  std::variant<Answer, Samples> expected_;
  // This buffer is reused, because faulting in fresh pages costs more than the download.
  mutable Words downloaded_;
  std::vector<KernelLaunch> kernels_;
  Closure closure_;
  std::optional<Gemm> gemm_;
  OwnedGraphExec graph_;
};

/// Returns the geometry that the kernel would have without infill: its fixed geometry, or for an
/// elastic kernel one thread for each item.
[[nodiscard]] Geometry textbook_geometry(const KernelLaunch& kernel) noexcept;

/// Returns the mean time of a request when requests are launched directly, back to back, on
/// `stream`.
[[nodiscard]] Duration time_alone(const Workload& workload, CUstream stream);

}  // namespace infill::kernels
