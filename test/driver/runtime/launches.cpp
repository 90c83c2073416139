// Implements the stand-in CUDA runtime's kernel registration and launches.

#include <map>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "test/driver/runtime/calls.hpp"
#include "test/driver/runtime/test_runtime.hpp"

using namespace infill::test_runtime;
using infill::test_driver::Kernel;

namespace {

struct Registry {
  // The registry is never destroyed, since programs launch and unregister kernels as they exit.
  static Registry& get() {
    static auto* const instance = new Registry;
    return *instance;
  }

  std::mutex mutex;
  // Maps the address of each kernel's host stub to the kernel's name.
  std::unordered_map<const void*, const char*> names;
  std::map<std::string, Kernel> described;
  std::map<std::string, CUfunction> functions;
};

CUfunction function_named(const std::string& name) {
  Registry& registry = Registry::get();
  const std::scoped_lock lock(registry.mutex);
  CUfunction& function = registry.functions[name];
  if (function == nullptr) {
    function = define_kernel(registry.described.try_emplace(name, Kernel{name}).first->second);
  }
  return function;
}

CUfunction function_of(const void* stub) {
  std::unique_lock lock(Registry::get().mutex);
  const char* const name = Registry::get().names[stub];
  lock.unlock();
  return name != nullptr ? function_named(name) : nullptr;
}

cudaError_t launch(CUfunction function, const cudaLaunchConfig_t& given, void** arguments) {
  static_assert(sizeof(cudaLaunchAttribute) == sizeof(CUlaunchAttribute));
  const CUlaunchConfig config{given.gridDim.x,
                              given.gridDim.y,
                              given.gridDim.z,
                              given.blockDim.x,
                              given.blockDim.y,
                              given.blockDim.z,
                              static_cast<unsigned>(given.dynamicSmemBytes),
                              driver_stream(given.stream),
                              reinterpret_cast<CUlaunchAttribute*>(given.attrs),
                              given.numAttrs};
  return forward(cuLaunchKernelEx, &config, function, arguments, nullptr);
}

// Holds the <<<...>>> configurations of the launches whose arguments are still being evaluated.
thread_local std::vector<cudaLaunchConfig_t> configurations;

}  // namespace

void infill::test_driver::define_runtime_kernel(Kernel kernel) {
  const std::scoped_lock lock(Registry::get().mutex);
  const std::string name = kernel.name;
  Registry::get().described.insert_or_assign(name, std::move(kernel));
}

bool infill::test_runtime::launch_for_library(const std::string& name, dim3 grid,
                                              cudaStream_t stream) {
  // This bypasses `launch`, since a library's failure must not become the program's last error.
  const CUlaunchConfig config{grid.x, grid.y, grid.z, 256, 1, 1, 0, driver_stream(stream)};
  return cuLaunchKernelEx(&config, function_named(name), nullptr, nullptr) == CUDA_SUCCESS;
}

// nvcc generates calls to the functions below, which no public header declares.
// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" {

void** __cudaRegisterFatBinary(void*) {
  static void* handle = nullptr;
  return &handle;
}
char __cudaInitModule(void**) { return 1; }
void __cudaRegisterFatBinaryEnd(void**) {}
void __cudaUnregisterFatBinary(void**) {}
void __cudaRegisterVar(void**, char*, char*, const char*, int, std::size_t, int, int) {}

void __cudaRegisterFunction(void**, const char* stub, char*, const char* name, int, uint3*, uint3*,
                            dim3*, dim3*, int*) {
  const std::scoped_lock lock(Registry::get().mutex);
  Registry::get().names[stub] = name;
}

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, std::size_t shared,
                                     cudaStream_t stream) {
  configurations.push_back({grid, block, shared, stream});
  return 0;
}

cudaError_t __cudaPopCallConfiguration(dim3* grid, dim3* block, std::size_t* shared, void* stream) {
  *grid = configurations.back().gridDim;
  *block = configurations.back().blockDim;
  *shared = configurations.back().dynamicSmemBytes;
  *static_cast<cudaStream_t*>(stream) = configurations.back().stream;
  configurations.pop_back();
  return cudaSuccess;
}

cudaError_t __cudaGetKernel(const void** kernel, const void* stub) {
  *kernel = stub;
  return cudaSuccess;
}

cudaError_t __cudaLaunchKernel(const void* stub, dim3 grid, dim3 block, void** arguments,
                               std::size_t shared, cudaStream_t stream) {
  return cudaLaunchKernel(stub, grid, block, arguments, shared, stream);
}
}
// NOLINTEND(bugprone-reserved-identifier)

cudaError_t cudaLaunchKernel(const void* stub, dim3 grid, dim3 block, void** arguments,
                             std::size_t shared, cudaStream_t stream) {
  return launch(function_of(stub), {grid, block, shared, stream}, arguments);
}

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t* config, const void* stub,
                                void** arguments) {
  return launch(function_of(stub), *config, arguments);
}

cudaError_t cudaGetFuncBySymbol(cudaFunction_t* function, const void* stub) {
  *function = function_of(stub);
  return *function != nullptr ? cudaSuccess : result_of(CUDA_ERROR_NOT_FOUND);
}

cudaError_t cudaFuncSetAttribute(const void*, cudaFuncAttribute, int) { return cudaSuccess; }

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void* stub) {
  *attributes = {};
  attributes->ptxVersion = attributes->binaryVersion = 90;
  attributes->maxThreadsPerBlock = 1024;
  return forward(cuFuncGetAttribute, &attributes->numRegs, CU_FUNC_ATTRIBUTE_NUM_REGS,
                 function_of(stub));
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, const void* stub,
                                                          int threads, std::size_t shared) {
  return forward(cuOccupancyMaxActiveBlocksPerMultiprocessor, blocks, function_of(stub), threads,
                 shared);
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks, const void* stub,
                                                                   int threads, std::size_t shared,
                                                                   unsigned) {
  return cudaOccupancyMaxActiveBlocksPerMultiprocessor(blocks, stub, threads, shared);
}
