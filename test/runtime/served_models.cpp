// Stand-ins for the models of examples/serving. The real models use the CUDA runtime, which refuses
// to run on the test driver.

#include <bit>

#include "examples/serving/models.hpp"
#include "runtime/cuda/context.hpp"
#include "runtime/cuda/handles.hpp"
#include "test/driver/test_driver.hpp"

namespace {

void add_one(float* values, CUstream stream, int times) {
  CUfunction kernel = infill::test_driver::define_kernel(
      {.name = "add_one", .parameters = {8}, .body = [](auto&, void* const* arguments) {
         ++**static_cast<float* const*>(arguments[0]);
       }});
  INFILL_CU(cuFuncLoad, kernel);
  for (int i = 0; i < times; ++i) launch_kernel(infill::KernelLaunch(kernel, {}, values), stream);
}

}  // namespace

void models::rank(float* values, CUstream stream) { add_one(values, stream, 4); }

void models::index(float* values, CUstream stream) { add_one(values, stream, 100); }

float* models::pinned_floats(int count) {
  const infill::PrimaryContext context(0);
  const infill::ContextScope scope(context);
  CUdeviceptr address = 0;
  INFILL_CU(cuMemAlloc, &address, static_cast<std::size_t>(count) * sizeof(float));
  return std::bit_cast<float*>(address);
}

void models::free_pinned(float* /*values*/) {}
