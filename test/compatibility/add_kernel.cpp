// Teaches the test driver the kernel of examples/two_tenants.cu, so that the example's results are
// real there. The test preloads this library.

#include "test/driver/runtime/test_runtime.hpp"

namespace {

void add_on_the_cpu(const infill::test_driver::Launch& launch, void* const* arguments) {
  float* const values = *static_cast<float* const*>(arguments[0]);
  const auto count = launch.geometry.grid.count() * launch.geometry.block.count();
  for (std::int64_t i = 0; i < count; ++i) values[i] += *static_cast<const float*>(arguments[1]);
}

[[gnu::constructor]] void define_add() {
  infill::test_driver::define_runtime_kernel(
      {.name = "_Z3addPff", .parameters = {sizeof(float*), sizeof(float)}, .body = add_on_the_cpu});
}

}  // namespace
