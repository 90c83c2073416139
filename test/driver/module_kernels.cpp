// CPU versions of infill's own kernels. Each computes only the values that the launch's grid
// covers.

#include <algorithm>
#include <cstring>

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

std::vector<Kernel>& listed_kernels() {
  static std::vector<Kernel> all = {{"infill_sm_id", 16, 0, {8, 8}, sm_id},
                                    {"infill_reverse_items", 16, 0, {8, 8, 8}, elastic_reverse},
                                    {"infill_reverse_tiles", 16, 0, {8, 8, 8}, elastic_reverse},
                                    {"infill_empty", 16}};
  return all;
}

template <class Body>
bool list_kernel(const char* name) noexcept {
  using Shared = typename Body::Shared;
  listed_kernels().push_back({name,
                              16,
                              std::is_empty_v<Shared> ? 0 : int{sizeof(Shared)},
                              {sizeof(Body), sizeof(ItemRange)},
                              [](const Launch& launch, void* const* arguments) {
                                kernels::run_on_host(argument<Body>(arguments, 0),
                                                     argument<ItemRange>(arguments, 1),
                                                     static_cast<int>(launch.geometry.grid.x),
                                                     static_cast<int>(launch.geometry.block.x));
                              }});
  return true;
}

}  // namespace

const std::vector<Kernel>& module_kernels() { return listed_kernels(); }

}  // namespace infill::test_driver

#define INFILL_FOR_EACH_KERNEL(name, Kernel) \
  const bool name##_is_listed = test_driver::list_kernel<Kernel>(#name);
#include "kernels/all_workloads.hpp"
