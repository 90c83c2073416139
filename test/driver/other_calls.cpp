// Implements contexts, streams, copies and launches in the forms that other programs use and that
// infill's runtime does not. They are here for the tests of `infill run`.

#include "test/driver/state.hpp"

using namespace infill::test_driver;

void infill::test_driver::destroy_context(CUcontext context) {
  State& s = state();
  const auto is_its = [&](const auto& entry) { return entry.second.context == context; };
  std::erase_if(s.memory, is_its);
  std::erase_if(s.events, is_its);
  std::erase_if(s.streams, is_its);
  std::erase_if(s.default_streams,
                [&](const auto& entry) { return !s.streams.contains(entry.second); });
  s.contexts.erase(context);
  publish_memory();
}

namespace {

CUresult then_wait(CUresult result) {
  return result == CUDA_SUCCESS ? cuStreamSynchronize(nullptr) : result;
}

CUstream per_thread(CUstream stream) { return stream != nullptr ? stream : CU_STREAM_PER_THREAD; }

}  // namespace

CUresult cuCtxCreate(CUcontext* context, CUctxCreateParams* /*parameters*/, unsigned /*flags*/,
                     CUdevice device) {
  return call("cuCtxCreate", Needs::init, [&] {
    require(device >= 0 && device < state().devices, CUDA_ERROR_INVALID_DEVICE, "no such device");
    state().contexts[*context = state().new_handle<CUcontext>()] = {.device = device};
    this_thread().contexts.push_back(*context);
    publish_memory();
  });
}

CUresult cuCtxDestroy(CUcontext context) {
  return call("cuCtxDestroy", Needs::release, [&] {
    destroy_context(find(state().contexts, context)->first);
    std::erase(this_thread().contexts, context);
  });
}

CUresult cuDevicePrimaryCtxReset(CUdevice device) {
  CUcontext context = nullptr;
  const CUresult found = cuDevicePrimaryCtxRetain(&context, device);
  if (found != CUDA_SUCCESS) return found;
  return call("cuDevicePrimaryCtxReset", Needs::release, [&] { destroy_context(context); });
}

CUresult cuStreamCreate(CUstream* stream, unsigned flags) {
  return cuStreamCreateWithPriority(stream, flags, 0);
}

CUresult cuMemcpyHtoD(CUdeviceptr to, const void* from, std::size_t bytes) {
  return then_wait(cuMemcpyHtoDAsync(to, from, bytes, nullptr));
}

CUresult cuMemcpyDtoH(void* to, CUdeviceptr from, std::size_t bytes) {
  return then_wait(cuMemcpyDtoHAsync(to, from, bytes, nullptr));
}

CUresult cuMemcpyDtoD(CUdeviceptr to, CUdeviceptr from, std::size_t bytes) {
  return cuMemcpyAsync(to, from, bytes, nullptr);
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, std::size_t bytes, CUstream stream) {
  return cuMemcpyAsync(to, from, bytes, stream);
}

CUresult cuMemsetD8(CUdeviceptr to, unsigned char value, std::size_t bytes) {
  return cuMemsetD8Async(to, value, bytes, nullptr);
}

CUresult cuLaunchCooperativeKernel(CUfunction function, unsigned grid_x, unsigned grid_y,
                                   unsigned grid_z, unsigned x, unsigned y, unsigned z,
                                   unsigned shared, CUstream stream, void** arguments) {
  return cuLaunchKernel(function, grid_x, grid_y, grid_z, x, y, z, shared, stream, arguments,
                        nullptr);
}

// The test driver has one default stream for each device, which stands for the per-thread ones too.
extern "C" CUresult cuLaunchKernel_ptsz(CUfunction function, unsigned grid_x, unsigned grid_y,
                                        unsigned grid_z, unsigned x, unsigned y, unsigned z,
                                        unsigned shared, CUstream stream, void** arguments,
                                        void** extra) {
  return cuLaunchKernel(function, grid_x, grid_y, grid_z, x, y, z, shared, per_thread(stream),
                        arguments, extra);
}

extern "C" CUresult cuStreamSynchronize_ptsz(CUstream stream) {
  return cuStreamSynchronize(per_thread(stream));
}
