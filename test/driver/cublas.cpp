// A stand-in for libcublas.so.13 that runs on the test driver. It implements only the functions
// that kernels/libraries/cublas.hpp declares.

#include "kernels/libraries/cublas.hpp"

#include <array>

#include "test/driver/test_driver.hpp"

struct cublasContext {
  CUfunction product = nullptr;
  CUstream stream = nullptr;
  bool has_workspace = false;
};

namespace {

struct Product {
  int m, n, k;
  const float* a;
  const float* b;
  float* c;
};

void multiply(const infill::test_driver::Launch& /*launch*/, void* const* arguments) {
  const auto& [m, n, k, a, b, c] = *static_cast<const Product*>(arguments[0]);
  for (int cell = 0; cell < m * n; ++cell) {
    c[cell] = 0;
    for (int i = 0; i < k; ++i) c[cell] += a[(i * m) + (cell % m)] * b[(cell / m * k) + i];
  }
}

// `Passed` is the type in which a parameter crosses the C ABI: an enum becomes an int.
template <class T>
using Passed = std::conditional_t<std::is_enum_v<T> && sizeof(T) == sizeof(int), int, T>;

template <class Result, class... Parameters>
auto as_passed(Result (*)(Parameters...)) -> Passed<Result> (*)(Passed<Parameters>...);

}  // namespace

#if __has_include(<cublas_v2.h>)
#include <cublas_v2.h>
using infill::kernels::Cublas;
static_assert(std::is_same_v<decltype(as_passed(&cublasCreate_v2)), decltype(Cublas::create)>);
static_assert(std::is_same_v<decltype(as_passed(&cublasDestroy_v2)), decltype(Cublas::destroy)>);
static_assert(
    std::is_same_v<decltype(as_passed(&cublasSetStream_v2)), decltype(Cublas::set_stream)>);
static_assert(
    std::is_same_v<decltype(as_passed(&cublasSetWorkspace_v2)), decltype(Cublas::set_workspace)>);
static_assert(std::is_same_v<decltype(as_passed(&cublasSgemm_v2)), decltype(Cublas::sgemm)>);
static_assert(CUBLAS_OP_N == 0 && CUBLAS_STATUS_SUCCESS == 0);
#endif

// These functions get cuBLAS's names only as linker symbols, to avoid a clash with its header.
int create(cublasContext** handle) asm("cublasCreate_v2");
int destroy(cublasContext* handle) asm("cublasDestroy_v2");
int set_stream(cublasContext* handle, CUstream stream) asm("cublasSetStream_v2");
int set_workspace(cublasContext* handle, void* workspace,
                  std::size_t bytes) asm("cublasSetWorkspace_v2");
int sgemm(cublasContext* handle, int, int, int m, int n, int k, const float*, const float* a, int,
          const float* b, int, const float*, float* c, int) asm("cublasSgemm_v2");

int create(cublasContext** handle) {
  *handle = new cublasContext{infill::test_driver::define_kernel(
      {.name = "sgemm", .parameters = {sizeof(Product)}, .body = multiply})};
  return cuFuncLoad((*handle)->product);
}

int destroy(cublasContext* handle) {
  delete handle;
  return 0;
}

int set_stream(cublasContext* handle, CUstream stream) {
  *handle = {handle->product, stream, false};
  return 0;
}

int set_workspace(cublasContext* handle, void* /*workspace*/, std::size_t /*bytes*/) {
  handle->has_workspace = true;
  return 0;
}

int sgemm(cublasContext* handle, int, int, int m, int n, int k, const float*, const float* a, int,
          const float* b, int, const float*, float* c, int) {
  if (!handle->has_workspace)
    infill::test_driver::add_node(handle->stream, CU_GRAPH_NODE_TYPE_MEM_ALLOC);
  Product product{m, n, k, a, b, c};
  std::array<void*, 1> arguments = {&product};
  const CUlaunchConfig config{4, 1, 1, 128, 1, 1, 0, handle->stream};
  return cuLaunchKernelEx(&config, handle->product, arguments.data(), nullptr);
}
