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

/// A built-in workload with its buffers on the card. Every request computes the same output from
/// the same input. All members, the destructor too, want the primary context current.
class Workload {
 public:
  /// @throws CudaError, or NoGpuError if the Thrust plugin or cuBLAS cannot be loaded.
  explicit Workload(const Builtin& builtin);
  Workload(const Workload&) = delete;
  Workload& operator=(const Workload&) = delete;

  /// Library work goes as a closure. The workload must outlive the request.
  Ticket submit(Tenant& tenant) const;

  /// Returns what submits a request: as above, but the perceptron as a captured request.
  [[nodiscard]] std::function<Ticket()> serve(Tenant tenant) const;

  /// One request straight onto a stream, without infill: the perceptron as an uncut graph, and
  /// elastic kernels at their textbook launch. The stream may be capturing.
  void launch(CUstream stream) const;

  /// The same without a graph, which would keep to the SMs that it was captured on.
  void enqueue(CUstream stream) const;

  /// Empty for library work.
  [[nodiscard]] const std::vector<KernelLaunch>& kernels() const noexcept { return kernels_; }

  /// Spoils the output, so that the next check shows whether a request really ran.
  void clear_output() const;

  /// Returns false for Thrust's workloads on the test driver, where their kernels compute nothing.
  [[nodiscard]] bool has_output() const noexcept { return has_output_; }

  /// Returns how many output values differ from the CPU reference, or for a large workload from
  /// its samples. No request may be running.
  /// @throws Error unless it `has_output`.
  [[nodiscard]] std::size_t wrong_values() const;

  /// Runs a request alone. From then on, `wrong_values` compares every bit with its output.
  /// @throws Error if that differs from the CPU reference.
  void adopt_run_alone();

 private:
  void prepare_plain(const Builtin& builtin);
  void prepare_thrust(const Builtin& builtin);
  void prepare_perceptron(const Builtin& builtin);
  [[nodiscard]] KernelLaunch launch_of(const ElasticKernel& kernel) const;
  [[nodiscard]] const Words& output() const;

  std::string_view name_;
  bool has_output_;
  OwnedStream stream_;  // For uploads and checks.
  OwnedModule module_;
  std::vector<OwnedMemory> inputs_;
  OwnedMemory scratch_;
  OwnedMemory output_;
  std::variant<Answer, Samples> expected_;
  mutable Words downloaded_;  // It is kept, since fresh pages cost more than the download.
  std::vector<KernelLaunch> kernels_;
  Closure closure_;
  std::optional<Gemm> gemm_;
  OwnedGraphExec graph_;
};

/// Its own geometry; or if it is elastic, a thread for each item.
[[nodiscard]] Geometry textbook_geometry(const KernelLaunch& kernel) noexcept;

/// The mean time of a request when they are launched directly and back to back on `stream`.
[[nodiscard]] Duration time_alone(const Workload& workload, CUstream stream);

}  // namespace infill::kernels
