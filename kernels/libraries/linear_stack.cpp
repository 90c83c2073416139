#include "kernels/libraries/linear_stack.hpp"

#include <array>
#include <cmath>
#include <random>

namespace infill::kernels {
namespace {

constexpr int layers = 24;  // The count is even, so that the last layer writes `output_`.

std::vector<float> uniform_values(std::size_t count, float bound, unsigned seed) {
  std::mt19937 random(seed);
  std::uniform_real_distribution<float> uniform(-bound, bound);
  std::vector<float> values(count);
  for (float& value : values) value = uniform(random);
  return values;
}

float* floats(const OwnedMemory& memory) { return pointer_to<float>(memory); }

}  // namespace

// The layers are tiny on the test driver, which multiplies on the CPU. The bound on the weights
// keeps the values' variance steady from layer to layer.
LinearStack::LinearStack()
    : width_(driver().is_test_driver ? 8 : 1024),
      batch_(width_ / 4),
      stream_(make_stream()),
      weights_(upload(uniform_values(4 * values(), std::sqrt(3 / static_cast<float>(width_)), 0),
                      stream_.get())),
      input_(upload(uniform_values(values(), 1, 0), stream_.get())),
      spare_(allocate(values() * sizeof(float))),
      output_(allocate(values() * sizeof(float))) {}

std::size_t LinearStack::values() const noexcept {
  return static_cast<std::size_t>(width_) * static_cast<std::size_t>(batch_);
}

void LinearStack::enqueue(CUstream stream) const {
  const float* in = floats(input_);
  for (int layer = 0; layer < layers; ++layer) {
    float* const out = floats(layer % 2 == 0 ? spare_ : output_);
    gemm_.multiply(stream, out, floats(weights_), in, width_, batch_);
    in = out;
  }
}

Graph LinearStack::capture(Tenant& tenant) const {
  // Run once before the capture, so that cuBLAS has chosen and loaded its kernels.
  std::ignore = run_alone(0);
  const std::size_t bytes = values() * sizeof(float);
  Graph graph = tenant.capture([this](Stream stream) { enqueue(stream); },
                               {{{floats(input_), bytes}}, {{floats(output_), bytes}}});
  tenant.warm_up(graph);
  return graph;
}

std::vector<float> LinearStack::run(Tenant& tenant, const Graph& graph, unsigned seed) const {
  const OwnedMemory in = upload(uniform_values(values(), 1, seed), stream_.get());
  const OwnedMemory out = allocate(values() * sizeof(float));
  tenant.submit(graph, {std::array<const void*, 1>{floats(in)}, std::array<void*, 1>{floats(out)}})
      .wait();
  return download<float>(out, values(), stream_.get());
}

void LinearStack::set_input(unsigned seed) const {
  const std::vector<float> in = uniform_values(values(), 1, seed);
  INFILL_CU(cuMemcpyHtoDAsync, input_.get(), in.data(), values() * sizeof(float), stream_.get());
  INFILL_CU(cuMemsetD8Async, output_.get(), 0, values() * sizeof(float), stream_.get());
  INFILL_CU(cuStreamSynchronize, stream_.get());
}

std::vector<float> LinearStack::run(Tenant& tenant, unsigned seed) const {
  set_input(seed);
  tenant.submit([this](Stream stream) { enqueue(stream); }).wait();
  return download<float>(output_, values(), stream_.get());
}

std::vector<float> LinearStack::run_alone(unsigned seed) const {
  set_input(seed);
  enqueue(stream_.get());
  return download<float>(output_, values(), stream_.get());
}

Ticket LinearStack::submit_in_place(Tenant& tenant, const Graph& graph) const {
  return tenant.submit(
      graph, {std::array<const void*, 1>{floats(input_)}, std::array<void*, 1>{floats(output_)}});
}

}  // namespace infill::kernels
