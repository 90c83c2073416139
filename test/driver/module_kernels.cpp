// CPU versions of infill's own kernels. Each computes only the values that the launch's grid
// covers.

#include <algorithm>
#include <cstring>

#include "kernels/check/problem.hpp"
#include "kernels/check/reference.hpp"
#include "kernels/launch/host_block.hpp"
#include "test/driver/state.hpp"

namespace infill::test_driver {
namespace {

template <class T>
T argument(void* const* arguments, std::size_t index) {
  T value{};
  std::memcpy(static_cast<void*>(&value), arguments[index], sizeof(T));
  return value;
}

std::span<const float> input(const Launch& launch, void* const* arguments, std::size_t index,
                             std::size_t per_thread = kernels::values_per_thread) {
  return {argument<const float*>(arguments, index),
          static_cast<std::size_t>(launch.geometry.grid.count() * launch.geometry.block.count()) *
              per_thread};
}

void store(void* const* arguments, const std::vector<float>& values) {
  std::ranges::copy(values, argument<float*>(arguments, 0));
}

void triad(const Launch& launch, void* const* arguments) {
  store(arguments,
        kernels::triad_reference(input(launch, arguments, 1), input(launch, arguments, 2)));
}

void quadratic(const Launch& launch, void* const* arguments) {
  store(arguments,
        kernels::quadratic_reference(input(launch, arguments, 1), argument<int>(arguments, 2)));
}

void heat(const Launch& launch, void* const* arguments) {
  store(arguments,
        kernels::heat_reference(input(launch, arguments, 1, 1), argument<int>(arguments, 2)));
}

void sm_id(const Launch& launch, void* const* arguments) {
  if (!state().memory.contains(argument<CUdeviceptr>(arguments, 0))) {
    state().sticky = CUDA_ERROR_ILLEGAL_ADDRESS;
    return;
  }
  std::size_t sm = 0;
  for (unsigned block = 0; block < launch.geometry.grid.x; ++block) {
    do {
      sm = (sm + 1) % sm_count;
    } while (!launch.sms[sm]);
    argument<unsigned*>(arguments, 0)[block] = static_cast<unsigned>(sm);
  }
}

void elastic_reverse(const Launch& /*launch*/, void* const* arguments) {
  const auto count = static_cast<std::size_t>(argument<std::int64_t>(arguments, 2));
  std::ranges::reverse_copy(std::span(argument<const float*>(arguments, 1), count),
                            argument<float*>(arguments, 0));
}

template <class... Bodies>
std::vector<Kernel> with_suite(std::vector<Kernel> all, const std::variant<Bodies...>& /*types*/) {
  (all.push_back(
       {Bodies::name,
        16,
        std::is_empty_v<typename Bodies::Shared> ? 0 : int{sizeof(typename Bodies::Shared)},
        {sizeof(Bodies), sizeof(ItemRange)},
        [](const Launch& launch, void* const* arguments) {
          kernels::run_on_host(argument<Bodies>(arguments, 0), argument<ItemRange>(arguments, 1),
                               static_cast<int>(launch.geometry.grid.x),
                               static_cast<int>(launch.geometry.block.x));
        }}),
   ...);
  return all;
}

}  // namespace

const std::vector<Kernel>& module_kernels() {
  static const std::vector<Kernel> all =
      with_suite({{"infill_triad", 16, 0, {8, 8, 8}, triad},
                  {"infill_quadratic", 16, 0, {8, 8, 4}, quadratic},
                  {"infill_heat", 16, 2048, {8, 8, 4}, heat},
                  {"infill_sm_id", 16, 0, {8, 8}, sm_id},
                  {"infill_reverse_items", 16, 0, {8, 8, 8}, elastic_reverse},
                  {"infill_reverse_tiles", 16, 0, {8, 8, 8}, elastic_reverse},
                  {"infill_empty", 16}},
                 kernels::ElasticKernel());
  return all;
}

}  // namespace infill::test_driver
