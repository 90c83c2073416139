#pragma once

#include <vector>

#include <infill/tenant.hpp>

#include "kernels/workloads/cublas.hpp"
#include "runtime/cuda/handles.hpp"

namespace infill::kernels {

/// A model of stock cuBLAS calls: 24 square layers, on a batch. All members, the destructor too,
/// want the primary context current.
class LinearStack {
 public:
  /// @throws NoGpuError without cuBLAS, Error, CudaError
  LinearStack();

  /// Captures it for the tenant, and warms it up. The model must outlive the graph's requests.
  [[nodiscard]] Graph capture(Tenant& tenant) const;

  /// Submits one request, whose input depends on `seed`, and returns its output.
  [[nodiscard]] std::vector<float> run(Tenant& tenant, const Graph& graph, unsigned seed) const;

  /// The same, as a closure.
  [[nodiscard]] std::vector<float> run(Tenant& tenant, unsigned seed) const;

  /// The same, launched directly.
  [[nodiscard]] std::vector<float> run_alone(unsigned seed) const;

  /// Submits a request on whatever the graph's own buffers hold, and so without copies.
  Ticket submit_in_place(Tenant& tenant, const Graph& graph) const;

 private:
  void set_input(unsigned seed) const;
  void enqueue(CUstream stream) const;
  [[nodiscard]] std::size_t values() const noexcept;

  int width_;
  int batch_;
  OwnedStream stream_;
  OwnedMemory weights_;
  OwnedMemory input_;
  OwnedMemory spare_;
  OwnedMemory output_;
  Gemm gemm_;
};

}  // namespace infill::kernels
