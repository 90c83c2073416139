#pragma once

#include <vector>

#include <infill/tenant.hpp>

#include "kernels/libraries/cublas.hpp"
#include "runtime/cuda/handles.hpp"

namespace infill::kernels {

/// A `LinearStack` is a small network of stock cuBLAS calls: 24 square linear layers applied to a
/// batch. The primary context must be current for every member, including the destructor.
class LinearStack {
 public:
  /// @throws NoGpuError if cuBLAS cannot be loaded, and Error or CudaError if a call fails.
  LinearStack();

  /// Captures one request for the tenant, and warms the graph up. This object must outlive the
  /// graph's requests.
  [[nodiscard]] Graph capture(Tenant& tenant) const;

  /// Runs `graph` on an input that is generated from `seed`, and returns the output.
  [[nodiscard]] std::vector<float> run(Tenant& tenant, const Graph& graph, unsigned seed) const;

  /// Runs the request for `seed` as a closure, and returns the output.
  [[nodiscard]] std::vector<float> run(Tenant& tenant, unsigned seed) const;

  /// Runs the request for `seed` directly, without infill, and returns the output.
  [[nodiscard]] std::vector<float> run_alone(unsigned seed) const;

  /// Submits a request on the current contents of the graph's own buffers, so that nothing is
  /// copied.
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
