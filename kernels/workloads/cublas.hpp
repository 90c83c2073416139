#pragma once

#include <cstddef>
#include <memory>

#include "runtime/cuda/handles.hpp"

struct cublasContext;

namespace infill::kernels {

/// The little of cuBLAS that infill's own workloads call. It is loaded at run time and declared
/// here, so that building needs none of it; a test checks these against its header.
struct Cublas {
  int (*create)(cublasContext**) = nullptr;
  int (*destroy)(cublasContext*) = nullptr;
  int (*set_stream)(cublasContext*, CUstream_st*) = nullptr;
  int (*set_workspace)(cublasContext*, void*, std::size_t) = nullptr;
  int (*sgemm)(cublasContext*, int transpose_a, int transpose_b, int m, int n, int k,
               const float* alpha, const float* a, int lda, const float* b, int ldb,
               const float* beta, float* c, int ldc) = nullptr;
};

/// @throws NoGpuError
[[nodiscard]] const Cublas& cublas();

/// A cuBLAS handle with a workspace, for one tenant. All members, the destructor too, want the
/// primary context current.
class Gemm {
 public:
  /// @throws NoGpuError without cuBLAS, Error, CudaError
  Gemm();

  /// A square matrix times `batch` columns.
  void multiply(CUstream stream, float* out, const float* square, const float* in, int width,
                int batch) const;

 private:
  OwnedMemory workspace_;
  std::unique_ptr<cublasContext, int (*)(cublasContext*)> handle_;
};

}  // namespace infill::kernels
