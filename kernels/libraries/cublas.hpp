#pragma once

#include <cstddef>
#include <memory>

#include "runtime/cuda/handles.hpp"

struct cublasContext;

namespace infill::kernels {

/// Holds the few cuBLAS functions that infill's own workloads call. They are declared here and
/// loaded at run time, so that the build does not need cuBLAS. A test checks the declarations
/// against cuBLAS's header.
struct Cublas {
  int (*create)(cublasContext**) = nullptr;
  int (*destroy)(cublasContext*) = nullptr;
  int (*set_stream)(cublasContext*, CUstream_st*) = nullptr;
  int (*set_workspace)(cublasContext*, void*, std::size_t) = nullptr;
  int (*sgemm)(cublasContext*, int transpose_a, int transpose_b, int m, int n, int k,
               const float* alpha, const float* a, int lda, const float* b, int ldb,
               const float* beta, float* c, int ldc) = nullptr;
};

/// Returns the functions, and loads cuBLAS at the first call.
/// @throws NoGpuError if the library or one of the functions is missing.
[[nodiscard]] const Cublas& cublas();

/// A `Gemm` owns a cuBLAS handle and a workspace for one tenant. The primary context must be
/// current for every member, including the destructor.
class Gemm {
 public:
  /// @throws NoGpuError if cuBLAS cannot be loaded, and Error or CudaError if a call fails.
  Gemm();

  /// Enqueues `out = square * in`. `square` is `width` by `width`, `in` and `out` are `width` by
  /// `batch`, and all are column-major.
  void multiply(CUstream stream, float* out, const float* square, const float* in, int width,
                int batch) const;

 private:
  OwnedMemory workspace_;
  std::unique_ptr<cublasContext, int (*)(cublasContext*)> handle_;
};

}  // namespace infill::kernels
