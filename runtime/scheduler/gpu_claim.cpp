#include "runtime/scheduler/gpu_claim.hpp"

#include <array>

#include <fmt/format.h>

#include <infill/error.hpp>

namespace infill {
namespace {

// One flag for each device ordinal. No driver shows as many as 256 devices.
std::array<std::atomic<bool>, 256> is_claimed;

}  // namespace

GpuClaim::GpuClaim(int ordinal) : ordinal_(ordinal) {
  if (is_claimed.at(static_cast<std::size_t>(ordinal)).exchange(true)) {
    throw InputError(fmt::format(
        "GPU {} already has a scheduler in this process. Add the tenants to that one", ordinal));
  }
}

void GpuClaim::release() noexcept {
  if (is_held_.exchange(false)) is_claimed[static_cast<std::size_t>(ordinal_)] = false;
}

}  // namespace infill
