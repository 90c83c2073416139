#include "kernels/libraries/cublas.hpp"

#include <infill/error.hpp>

#include "base/process/shared_library.hpp"

namespace infill::kernels {
namespace {

Cublas load_cublas() {
  void* const library = open_cuda_library("libcublas.so.13");
  if (library == nullptr) {
    throw NoGpuError(
        "libcublas.so.13 was not found. Run `pip install nvidia-cublas`, or put it on "
        "LD_LIBRARY_PATH");
  }
  Cublas api;
  const auto resolve = [&]<class Pointer>(Pointer& pointer, const std::string& name) {
    pointer = find_function<Pointer>(library, name.c_str());
    if (pointer == nullptr) throw NoGpuError("libcublas.so.13 lacks " + name);
  };
  resolve(api.create, "cublasCreate_v2");
  resolve(api.destroy, "cublasDestroy_v2");
  resolve(api.set_stream, "cublasSetStream_v2");
  resolve(api.set_workspace, "cublasSetWorkspace_v2");
  resolve(api.sgemm, "cublasSgemm_v2");
  return api;
}

}  // namespace

const Cublas& cublas() {
  static const Cublas api = load_cublas();
  return api;
}

namespace {

constexpr std::size_t workspace_bytes = 32 * MiB;

void check_cublas(int status, const char* call) {
  if (status != 0) throw Error(std::string(call) + " failed with status " + std::to_string(status));
}

}  // namespace

Gemm::Gemm() : workspace_(allocate(workspace_bytes)), handle_(nullptr, cublas().destroy) {
  cublasContext* handle = nullptr;
  check_cublas(cublas().create(&handle), "cublasCreate");
  handle_.reset(handle);
}

void Gemm::multiply(CUstream stream, float* out, const float* square, const float* in, int width,
                    int batch) const {
  check_cublas(cublas().set_stream(handle_.get(), stream), "cublasSetStream");
  // Setting the stream resets the workspace, so the workspace is set second. Without a workspace,
  // cuBLAS adds allocation nodes to a captured graph.
  check_cublas(cublas().set_workspace(handle_.get(), pointer_to<void>(workspace_), workspace_bytes),
               "cublasSetWorkspace");
  const float one = 1;
  const float zero = 0;
  check_cublas(cublas().sgemm(handle_.get(), 0, 0, width, batch, width, &one, square, width, in,
                              width, &zero, out, width),
               "cublasSgemm");
}

}  // namespace infill::kernels
