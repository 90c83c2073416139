#include "report/figures/kernel_waste.hpp"

#include <algorithm>
#include <numeric>

#include "profiler/profile/profile_ops.hpp"

namespace infill {

Micros wasted_time(const KernelProfile& kernel) {
  return kernel.total * (1 - needed_share(kernel));
}

std::vector<std::size_t> kernels_by_waste(const Profile& profile) {
  std::vector<std::size_t> order(profile.kernels.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(),
                           [&](std::size_t i) { return wasted_time(profile.kernels[i]); });
  return order;
}

}  // namespace infill
