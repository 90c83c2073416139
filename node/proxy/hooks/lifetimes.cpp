// Catches the calls that begin and end contexts, streams and captures, so that the proxy never asks
// the driver about a handle that is gone or being captured.

#include "node/proxy/hooks/hook.hpp"
#include "node/proxy/process.hpp"

namespace infill::proxy {
namespace {

// A process takes its seat on a device with its first context there. The device is the last
// argument of every call that makes one.
constexpr auto create_context = [](const Call& call, auto... arguments) {
  const CUresult result = call();
  if (result != CUDA_SUCCESS) return result;
  // A CUDA runtime may start the driver through its private table, and not through `cuInit`.
  if (Process::get() == nullptr) Process::start();
  const CUdevice device = std::get<sizeof...(arguments) - 1>(std::tuple(arguments...));
  Process* const process = Process::get();
  if (Seat* const seat = process != nullptr ? process->seat(device) : nullptr) seat->note_context();
  return result;
};

// Makes a call that may destroy the context. `is_gone` says afterwards whether it did.
template <class IsGone>
CUresult end_context(const Call& call, CUcontext context, IsGone is_gone) {
  Process* const process = Process::get();
  if (process == nullptr || context == nullptr) return call();
  process->streams().pause();
  const CUresult result = call();
  const bool has_ended = result == CUDA_SUCCESS && is_gone();
  process->streams().resume(has_ended ? context : nullptr);
  if (has_ended)
    process->for_each_seat([&](Seat& seat) { seat.holdings().forget_context(context); });
  return result;
}

CUresult destroy_context(const Call& call, CUcontext context) {
  return end_context(call, context, [] { return true; });
}

CUresult destroy_green_context(const Call& call, CUgreenCtx green) {
  CUcontext context = nullptr;
  driver::context_of_green(&context, green);
  return destroy_context(call, context);
}

bool has_primary_context(CUdevice device) {
  unsigned flags = 0;
  int is_active = 0;
  return driver::primary_state(device, &flags, &is_active) == CUDA_SUCCESS && is_active != 0;
}

// Returns null if the context does not exist, since retaining it would then create it.
CUcontext primary_context_of(CUdevice device) {
  CUcontext context = nullptr;
  if (has_primary_context(device) && driver::retain_primary(&context, device) == CUDA_SUCCESS)
    driver::release_primary(device);
  return context;
}

CUresult reset_primary(const Call& call, CUdevice device) {
  return destroy_context(call, primary_context_of(device));
}

CUresult release_primary(const Call& call, CUdevice device) {
  return end_context(call, primary_context_of(device),
                     [&] { return !has_primary_context(device); });
}

CUresult destroy_stream(const Call& call, CUstream stream) {
  if (Process* const process = Process::get()) process->streams().forget(stream);
  return call();
}

// Makes the call, and then asks the driver whether the stream is being captured.
constexpr auto review_capture = [](const Call& call, CUstream stream, auto...) {
  const CUresult result = call();
  if (Process* const process = Process::get())
    process->streams().review_capture(call.stream(stream));
  return result;
};

constexpr auto begin_capture = [](const Call& call, CUstream stream, auto...) {
  if (Process* const process = Process::get())
    process->streams().begin_capture(call.stream(stream));
  return review_capture(call, stream);  // The call may fail, and begin none.
};

// The headers lack the types of the first cuStreamBeginCapture, and of the calls from CUDA 13.1.
using OnStream = CUresult (*)(CUstream);
using BeginCaptureToCig = CUresult (*)(CUstream, void*);

}  // namespace

INFILL_HOOK(cuDevicePrimaryCtxRetain, PFN_cuDevicePrimaryCtxRetain_v7000, 2, create_context)
INFILL_HOOK(cuCtxCreate_v2, PFN_cuCtxCreate_v3020, 3, create_context)
INFILL_HOOK(cuCtxCreate_v3, PFN_cuCtxCreate_v11040, 5, create_context)
INFILL_HOOK(cuCtxCreate_v4, PFN_cuCtxCreate_v12050, 4, create_context)

// The first versions of these four have the same signatures as the second.
INFILL_HOOK(cuDevicePrimaryCtxRelease, PFN_cuDevicePrimaryCtxRelease_v11000, 1, release_primary)
INFILL_HOOK(cuDevicePrimaryCtxRelease_v2, PFN_cuDevicePrimaryCtxRelease_v11000, 1, release_primary)
INFILL_HOOK(cuDevicePrimaryCtxReset, PFN_cuDevicePrimaryCtxReset_v11000, 1, reset_primary)
INFILL_HOOK(cuDevicePrimaryCtxReset_v2, PFN_cuDevicePrimaryCtxReset_v11000, 1, reset_primary)
INFILL_HOOK(cuCtxDestroy, PFN_cuCtxDestroy_v4000, 1, destroy_context)
INFILL_HOOK(cuCtxDestroy_v2, PFN_cuCtxDestroy_v4000, 1, destroy_context)
INFILL_HOOK(cuStreamDestroy, PFN_cuStreamDestroy_v4000, 1, destroy_stream)
INFILL_HOOK(cuStreamDestroy_v2, PFN_cuStreamDestroy_v4000, 1, destroy_stream)

INFILL_HOOK(cuCtxDetach, PFN_cuCtxDetach_v2000, 1, destroy_context)
INFILL_HOOK(cuGreenCtxDestroy, PFN_cuGreenCtxDestroy_v12040, 1, destroy_green_context)

INFILL_HOOK(cuStreamBeginCapture, OnStream, 1, begin_capture)
INFILL_HOOK(cuStreamBeginCapture_ptsz, OnStream, 1, begin_capture)
INFILL_HOOK(cuStreamBeginCapture_v2, PFN_cuStreamBeginCapture_v10010, 2, begin_capture)
INFILL_HOOK(cuStreamBeginCapture_v2_ptsz, PFN_cuStreamBeginCapture_v10010, 2, begin_capture)
INFILL_HOOK(cuStreamBeginCaptureToGraph, PFN_cuStreamBeginCaptureToGraph_v12030, 6, begin_capture)
INFILL_HOOK(cuStreamBeginCaptureToGraph_ptsz, PFN_cuStreamBeginCaptureToGraph_v12030, 6,
            begin_capture)
INFILL_HOOK(cuStreamEndCapture, PFN_cuStreamEndCapture_v10000, 2, review_capture)
INFILL_HOOK(cuStreamEndCapture_ptsz, PFN_cuStreamEndCapture_v10000, 2, review_capture)
INFILL_HOOK(cuStreamBeginCaptureToCig, BeginCaptureToCig, 2, begin_capture)
INFILL_HOOK(cuStreamBeginCaptureToCig_ptsz, BeginCaptureToCig, 2, begin_capture)
INFILL_HOOK(cuStreamEndCaptureToCig, OnStream, 1, review_capture)
INFILL_HOOK(cuStreamEndCaptureToCig_ptsz, OnStream, 1, review_capture)

}  // namespace infill::proxy
