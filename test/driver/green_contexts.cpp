// Implements the test driver's green contexts. SMs are split in steps of 8, as on Hopper.

#include <algorithm>
#include <cstring>
#include <span>

#include "test/driver/state.hpp"

using namespace infill::test_driver;

namespace {

constexpr unsigned step = 8;

// An `Origin` records which split a resource came from, and where its SMs start.
struct Origin {
  std::uint32_t split = 0;  // The number of the split, or 0 for the whole device.
  unsigned first_sm = 0;
};

CUdevResource make_resource(unsigned sms, Origin origin) {
  CUdevResource resource{};
  resource.type = CU_DEV_RESOURCE_TYPE_SM;
  resource.sm = {sms, step, step};
  if (setting("TEST_DRIVER_VERSION", 13000) < 13000)
    resource.sm = {sms, 0, 0};  // The last two fields exist only from CUDA 13.
  std::memcpy(static_cast<void*>(resource._internal_padding), &origin, sizeof origin);
  return resource;
}

Origin origin_of(const CUdevResource& resource) {
  Origin origin;
  std::memcpy(static_cast<void*>(&origin), static_cast<const void*>(resource._internal_padding),
              sizeof origin);
  return origin;
}

auto find_green(CUgreenCtx green) {
  return find(state().contexts, reinterpret_cast<CUcontext>(green));
}

}  // namespace

CUresult cuDeviceGetDevResource(CUdevice /*device*/, CUdevResource* resource,
                                CUdevResourceType /*type*/) {
  return call("cuDeviceGetDevResource", Needs::init,
              [&] { *resource = make_resource(sm_count, {}); });
}

CUresult cuDevSmResourceSplitByCount(CUdevResource* groups, unsigned* count,
                                     const CUdevResource* input, CUdevResource* remainder,
                                     unsigned /*flags*/, unsigned least) {
  return call("cuDevSmResourceSplitByCount", Needs::init, [&] {
    require(origin_of(*input).split == 0, CUDA_ERROR_INVALID_RESOURCE_CONFIGURATION,
            "a group cannot be split again");
    const unsigned size = (std::max(least, 1U) + step - 1) / step * step;
    require(size <= input->sm.smCount, CUDA_ERROR_INVALID_RESOURCE_CONFIGURATION, nullptr);
    const unsigned sms = input->sm.smCount - static_cast<unsigned>(state().withheld_sms);
    const std::uint32_t split = ++state().splits;
    *count = std::min(*count, sms / size);
    for (unsigned i = 0; i < *count; ++i) groups[i] = make_resource(size, {split, i * size});
    if (remainder != nullptr)
      *remainder = make_resource(sms - (*count * size), {split, *count * size});
  });
}

CUresult cuDevResourceGenerateDesc(CUdevResourceDesc* description, CUdevResource* resources,
                                   unsigned count) {
  return call("cuDevResourceGenerateDesc", Needs::init, [&] {
    SmSet sms;
    for (const CUdevResource& resource : std::span(resources, count)) {
      const auto [split, first_sm] = origin_of(resource);
      require(split == origin_of(*resources).split, CUDA_ERROR_INVALID_RESOURCE_CONFIGURATION,
              "groups of different splits");
      for (unsigned i = 0; i < resource.sm.smCount; ++i) sms.set(first_sm + i);
    }
    state().descriptions[*description = state().new_handle<CUdevResourceDesc>()] = sms;
  });
}

CUresult cuGreenCtxCreate(CUgreenCtx* green, CUdevResourceDesc description, CUdevice device,
                          unsigned flags) {
  return call("cuGreenCtxCreate", Needs::context, [&] {
    const SmSet sms = find(state().descriptions, description)->second;
    require(flags == CU_GREEN_CTX_DEFAULT_STREAM, CUDA_ERROR_INVALID_VALUE,
            "CU_GREEN_CTX_DEFAULT_STREAM is required");
    // TEST_DRIVER_GREEN lets the tests of `infill doctor` simulate a driver whose green contexts
    // hang, or do not confine kernels to their SMs.
    const char* const flaw = std::getenv("TEST_DRIVER_GREEN");  // NOLINT(concurrency-mt-unsafe)
    if (flaw != nullptr && flaw == std::string_view("hang"))
      std::this_thread::sleep_for(std::chrono::minutes(1));
    state().green_leaks = flaw != nullptr;
    *green = state().new_handle<CUgreenCtx>();
    state().contexts[reinterpret_cast<CUcontext>(*green)] = {device, sms, true};
  });
}

CUresult cuCtxFromGreenCtx(CUcontext* context, CUgreenCtx green) {
  return call("cuCtxFromGreenCtx", Needs::init, [&] { *context = find_green(green)->first; });
}

CUresult cuGreenCtxGetDevResource(CUgreenCtx green, CUdevResource* resource,
                                  CUdevResourceType /*type*/) {
  return call("cuGreenCtxGetDevResource", Needs::init, [&] {
    *resource = make_resource(static_cast<unsigned>(find_green(green)->second.sms.count()), {});
  });
}

CUresult cuGreenCtxDestroy(CUgreenCtx green) {
  return call("cuGreenCtxDestroy", Needs::release, [&] {
    const auto context = find_green(green);
    const auto is_its = [&](const auto& entry) { return entry.second.context == context->first; };
    require(std::ranges::none_of(state().streams, is_its) &&
                std::ranges::none_of(state().events, is_its),
            CUDA_ERROR_INVALID_VALUE, "its events and streams must go first");
    state().contexts.erase(context);
  });
}
