// Catches what puts work on the GPU, which is kernels, graphs and large copies, and the calls that
// wait for it.

#include <numeric>

#include "node/proxy/hooks/hook.hpp"
#include "node/proxy/process.hpp"

namespace infill::proxy {
namespace {

// A smaller copy takes only microseconds, and passes the gate uncounted.
constexpr std::size_t large_copy = MiB;

CUresult launch(const Call& call, const Work& work, CUstream given) {
  Process* const process = Process::get();
  // While any stream is being captured, nothing is held and nothing is asked of the driver.
  if (process == nullptr || !process->streams().may_query()) return call();
  CUstream handle = call.stream(given);
  Stream* const stream = process->streams().find(handle);
  Seat* const seat = stream != nullptr ? process->seat(stream->device) : nullptr;
  return seat != nullptr ? seat->launch(call, work, handle, *stream) : call();
}

// Tells the seats that a call which returned `result` has waited for the GPU.
CUresult after_wait(CUresult result) {
  if (Process* const process = Process::get())
    process->for_each_seat([](Seat& seat) { seat.note_wait(); });
  return result;
}

constexpr auto wait_for_gpu = [](const Call& call, auto...) { return after_wait(call()); };

CUresult launch_configured(const Call& call, const CUlaunchConfig* config, CUfunction function,
                           void** /*arguments*/ = nullptr, void** /*extra*/ = nullptr) {
  if (config == nullptr) return call();
  std::uint64_t kind = key_of(function);
  for (const unsigned size : {config->gridDimX, config->gridDimY, config->gridDimZ,
                              config->blockDimX * config->blockDimY * config->blockDimZ})
    kind = mix(kind, size);
  return launch(call, {kind | 1U, function}, config->hStream);
}

constexpr auto launch_kernel = [](const Call& call, CUfunction function, unsigned grid_x,
                                  unsigned grid_y, unsigned grid_z, unsigned x, unsigned y,
                                  unsigned z, unsigned shared, CUstream stream, auto...) {
  const CUlaunchConfig config{grid_x, grid_y, grid_z, x, y, z, shared, stream};
  return launch_configured(call, &config, function);
};

// These are the launches of CUDA 3, whose block was set by an earlier call.
constexpr auto launch_grid = [](const Call& call, CUfunction function, int x = 1, int y = 1,
                                CUstream stream = nullptr) {
  return launch_kernel(call, function, static_cast<unsigned>(x), static_cast<unsigned>(y), 1, 1, 1,
                       1, 0, stream);
};

CUresult launch_graph(const Call& call, CUgraphExec graph, CUstream stream) {
  return launch(call, {key_of(graph)}, stream);
}

// Each function copies at its own speed, so `call`'s function is part of the kind.
CUresult copy(const Call& call, std::size_t bytes, CUstream stream) {
  if (bytes < large_copy) return call();
  return launch(call,
                {.kind = mix(key_of(call.function()), bytes / large_copy) | 1U, .is_copy = true},
                stream);
}

// A copy without a stream argument goes to the default stream, and the host may wait for it.
CUresult copy(const Call& call, std::size_t bytes) {
  return after_wait(copy(call, bytes, nullptr));
}

// Each of these serves both a blocking call, for which `stream` is empty, and its Async form.
constexpr auto copy_linear = [](const Call& call, auto, auto, std::size_t bytes, auto... stream) {
  return copy(call, bytes, stream...);
};
constexpr auto copy_to_peer = [](const Call& call, auto, auto, auto, auto, std::size_t bytes,
                                 auto... stream) { return copy(call, bytes, stream...); };
constexpr auto copy_2d = [](const Call& call, const CUDA_MEMCPY2D* box, auto... stream) {
  return copy(call, box != nullptr ? box->WidthInBytes * box->Height : 0, stream...);
};
constexpr auto copy_3d = [](const Call& call, const auto* box, auto... stream) {
  return copy(call, box != nullptr ? box->WidthInBytes * box->Height * box->Depth : 0, stream...);
};
constexpr auto fill = [](const Call& call, CUdeviceptr, auto value, std::size_t count,
                         auto... stream) { return copy(call, sizeof value * count, stream...); };

// CUDA 13 dropped one of the parameters in `rest`, of which the last is the stream.
constexpr auto copy_batch = [](const Call& call, auto, auto, const std::size_t* sizes,
                               std::size_t count, auto... rest) {
  const std::size_t bytes = sizes != nullptr ? std::reduce(sizes, sizes + count) : 0;
  return copy(call, bytes, std::get<sizeof...(rest) - 1>(std::tuple(rest...)));
};

constexpr auto copy_with_attributes = [](const Call& call, auto, auto, std::size_t bytes, auto,
                                         CUstream stream) { return copy(call, bytes, stream); };
// CUDA 13.2 added this call, so the headers may lack its type.
using CopyWithAttributes = CUresult (*)(CUdeviceptr, CUdeviceptr, std::size_t, void*, CUstream);

}  // namespace

// A variant for per-thread default streams has the same signature as the plain one.
INFILL_HOOK(cuLaunchKernel, PFN_cuLaunchKernel_v4000, 11, launch_kernel)
INFILL_HOOK(cuLaunchKernel_ptsz, PFN_cuLaunchKernel_v4000, 11, launch_kernel)
INFILL_HOOK(cuLaunchKernelEx, PFN_cuLaunchKernelEx_v11060, 4, launch_configured)
INFILL_HOOK(cuLaunchKernelEx_ptsz, PFN_cuLaunchKernelEx_v11060, 4, launch_configured)
INFILL_HOOK(cuLaunchCooperativeKernel, PFN_cuLaunchCooperativeKernel_v9000, 10, launch_kernel)
INFILL_HOOK(cuLaunchCooperativeKernel_ptsz, PFN_cuLaunchCooperativeKernel_v9000, 10, launch_kernel)
INFILL_HOOK(cuGraphLaunch, PFN_cuGraphLaunch_v10000, 2, launch_graph)
INFILL_HOOK(cuGraphLaunch_ptsz, PFN_cuGraphLaunch_v10000, 2, launch_graph)
INFILL_HOOK(cuLaunch, PFN_cuLaunch_v2000, 1, launch_grid)
INFILL_HOOK(cuLaunchGrid, PFN_cuLaunchGrid_v2000, 3, launch_grid)
INFILL_HOOK(cuLaunchGridAsync, PFN_cuLaunchGridAsync_v2000, 4, launch_grid)

INFILL_HOOK(cuMemcpy, PFN_cuMemcpy_v4000, 3, copy_linear)
INFILL_HOOK(cuMemcpy_ptds, PFN_cuMemcpy_v4000, 3, copy_linear)
INFILL_HOOK(cuMemcpyAsync, PFN_cuMemcpyAsync_v4000, 4, copy_linear)
INFILL_HOOK(cuMemcpyAsync_ptsz, PFN_cuMemcpyAsync_v4000, 4, copy_linear)
INFILL_HOOK(cuMemcpyHtoD_v2, PFN_cuMemcpyHtoD_v3020, 3, copy_linear)
INFILL_HOOK(cuMemcpyHtoD_v2_ptds, PFN_cuMemcpyHtoD_v3020, 3, copy_linear)
INFILL_HOOK(cuMemcpyHtoDAsync_v2, PFN_cuMemcpyHtoDAsync_v3020, 4, copy_linear)
INFILL_HOOK(cuMemcpyHtoDAsync_v2_ptsz, PFN_cuMemcpyHtoDAsync_v3020, 4, copy_linear)
INFILL_HOOK(cuMemcpyDtoH_v2, PFN_cuMemcpyDtoH_v3020, 3, copy_linear)
INFILL_HOOK(cuMemcpyDtoH_v2_ptds, PFN_cuMemcpyDtoH_v3020, 3, copy_linear)
INFILL_HOOK(cuMemcpyDtoHAsync_v2, PFN_cuMemcpyDtoHAsync_v3020, 4, copy_linear)
INFILL_HOOK(cuMemcpyDtoHAsync_v2_ptsz, PFN_cuMemcpyDtoHAsync_v3020, 4, copy_linear)
INFILL_HOOK(cuMemcpyDtoD_v2, PFN_cuMemcpyDtoD_v3020, 3, copy_linear)
INFILL_HOOK(cuMemcpyDtoD_v2_ptds, PFN_cuMemcpyDtoD_v3020, 3, copy_linear)
INFILL_HOOK(cuMemcpyDtoDAsync_v2, PFN_cuMemcpyDtoDAsync_v3020, 4, copy_linear)
INFILL_HOOK(cuMemcpyDtoDAsync_v2_ptsz, PFN_cuMemcpyDtoDAsync_v3020, 4, copy_linear)
INFILL_HOOK(cuMemcpyPeer, PFN_cuMemcpyPeer_v4000, 5, copy_to_peer)
INFILL_HOOK(cuMemcpyPeer_ptds, PFN_cuMemcpyPeer_v4000, 5, copy_to_peer)
INFILL_HOOK(cuMemcpyPeerAsync, PFN_cuMemcpyPeerAsync_v4000, 6, copy_to_peer)
INFILL_HOOK(cuMemcpyPeerAsync_ptsz, PFN_cuMemcpyPeerAsync_v4000, 6, copy_to_peer)
INFILL_HOOK(cuMemcpy2D_v2, PFN_cuMemcpy2D_v3020, 1, copy_2d)
INFILL_HOOK(cuMemcpy2D_v2_ptds, PFN_cuMemcpy2D_v3020, 1, copy_2d)
INFILL_HOOK(cuMemcpy2DAsync_v2, PFN_cuMemcpy2DAsync_v3020, 2, copy_2d)
INFILL_HOOK(cuMemcpy2DAsync_v2_ptsz, PFN_cuMemcpy2DAsync_v3020, 2, copy_2d)
INFILL_HOOK(cuMemcpy3D_v2, PFN_cuMemcpy3D_v3020, 1, copy_3d)
INFILL_HOOK(cuMemcpy3D_v2_ptds, PFN_cuMemcpy3D_v3020, 1, copy_3d)
INFILL_HOOK(cuMemcpy3DAsync_v2, PFN_cuMemcpy3DAsync_v3020, 2, copy_3d)
INFILL_HOOK(cuMemcpy3DAsync_v2_ptsz, PFN_cuMemcpy3DAsync_v3020, 2, copy_3d)
INFILL_HOOK(cuMemcpy3DPeer, PFN_cuMemcpy3DPeer_v4000, 1, copy_3d)
INFILL_HOOK(cuMemcpy3DPeer_ptds, PFN_cuMemcpy3DPeer_v4000, 1, copy_3d)
INFILL_HOOK(cuMemcpy3DPeerAsync, PFN_cuMemcpy3DPeerAsync_v4000, 2, copy_3d)
INFILL_HOOK(cuMemcpy3DPeerAsync_ptsz, PFN_cuMemcpy3DPeerAsync_v4000, 2, copy_3d)
INFILL_HOOK(cuMemcpy2DUnaligned_v2, PFN_cuMemcpy2DUnaligned_v3020, 1, copy_2d)
INFILL_HOOK(cuMemcpy2DUnaligned_v2_ptds, PFN_cuMemcpy2DUnaligned_v3020, 1, copy_2d)
INFILL_HOOK(cuMemcpyBatchAsync, PFN_cuMemcpyBatchAsync_v12080, 9, copy_batch)
INFILL_HOOK(cuMemcpyBatchAsync_ptsz, PFN_cuMemcpyBatchAsync_v12080, 9, copy_batch)
INFILL_HOOK(cuMemcpyBatchAsync_v2, PFN_cuMemcpyBatchAsync_v13000, 8, copy_batch)
INFILL_HOOK(cuMemcpyBatchAsync_v2_ptsz, PFN_cuMemcpyBatchAsync_v13000, 8, copy_batch)
INFILL_HOOK(cuMemcpyWithAttributesAsync, CopyWithAttributes, 5, copy_with_attributes)
INFILL_HOOK(cuMemcpyWithAttributesAsync_ptsz, CopyWithAttributes, 5, copy_with_attributes)
INFILL_HOOK(cuMemsetD8_v2, PFN_cuMemsetD8_v3020, 3, fill)
INFILL_HOOK(cuMemsetD8_v2_ptds, PFN_cuMemsetD8_v3020, 3, fill)
INFILL_HOOK(cuMemsetD8Async, PFN_cuMemsetD8Async_v3020, 4, fill)
INFILL_HOOK(cuMemsetD8Async_ptsz, PFN_cuMemsetD8Async_v3020, 4, fill)
INFILL_HOOK(cuMemsetD16_v2, PFN_cuMemsetD16_v3020, 3, fill)
INFILL_HOOK(cuMemsetD16_v2_ptds, PFN_cuMemsetD16_v3020, 3, fill)
INFILL_HOOK(cuMemsetD16Async, PFN_cuMemsetD16Async_v3020, 4, fill)
INFILL_HOOK(cuMemsetD16Async_ptsz, PFN_cuMemsetD16Async_v3020, 4, fill)
INFILL_HOOK(cuMemsetD32_v2, PFN_cuMemsetD32_v3020, 3, fill)
INFILL_HOOK(cuMemsetD32_v2_ptds, PFN_cuMemsetD32_v3020, 3, fill)
INFILL_HOOK(cuMemsetD32Async, PFN_cuMemsetD32Async_v3020, 4, fill)
INFILL_HOOK(cuMemsetD32Async_ptsz, PFN_cuMemsetD32Async_v3020, 4, fill)

INFILL_HOOK(cuStreamSynchronize, PFN_cuStreamSynchronize_v2000, 1, wait_for_gpu)
INFILL_HOOK(cuStreamSynchronize_ptsz, PFN_cuStreamSynchronize_v2000, 1, wait_for_gpu)
INFILL_HOOK(cuEventSynchronize, PFN_cuEventSynchronize_v2000, 1, wait_for_gpu)
INFILL_HOOK(cuCtxSynchronize, PFN_cuCtxSynchronize_v2000, 0, wait_for_gpu)
INFILL_HOOK(cuCtxSynchronize_v2, PFN_cuCtxSynchronize_v13000, 1, wait_for_gpu)

}  // namespace infill::proxy
