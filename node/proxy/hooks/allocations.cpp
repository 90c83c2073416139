// Catches the calls that take, free and report device memory.

#include "node/proxy/hooks/hook.hpp"
#include "node/proxy/process.hpp"

namespace infill::proxy {
namespace {

Holdings* holdings_of(Seat* seat) { return seat != nullptr ? &seat->holdings() : nullptr; }

Holdings* current_holdings() {
  Process* const process = Process::get();
  return process != nullptr ? holdings_of(process->current_seat()) : nullptr;
}

// Host memory is not counted, although NCCL and others make it with the same calls.
Holdings* holdings_at(const CUmemLocation& location) {
  Process* const process = Process::get();
  int count = 0;
  if (process == nullptr || location.type != CU_MEM_LOCATION_TYPE_DEVICE ||
      driver::device_count(&count) != CUDA_SUCCESS || location.id >= count)
    return nullptr;
  return holdings_of(process->seat(location.id));
}

template <class Visit>
void for_each_holdings(Visit visit) {
  if (Process* const process = Process::get())
    process->for_each_seat([&](Seat& seat) { visit(seat.holdings()); });
}

std::uint64_t block_key(unsigned long long address) { return address; }
std::uint64_t block_key(const void* handle) { return key_of(handle); }
// The handle of physical memory is a number, which might equal an address.
std::uint64_t physical_key(CUmemGenericAllocationHandle handle) { return ~handle; }

// Makes a call that allocates about `bytes`. After it, `made` gives the block's key and true size.
template <class Made>
CUresult allocate_block(Holdings* holdings, const Call& call, Bytes bytes, CUcontext context,
                        Made made) {
  if (holdings == nullptr) return call();
  if (!holdings->reserve(bytes)) return CUDA_ERROR_OUT_OF_MEMORY;
  const CUresult result = call();
  const auto [key, size] = result == CUDA_SUCCESS ? made() : std::pair<std::uint64_t, Bytes>();
  holdings->keep(key, {size, context}, bytes);
  return result;
}

template <class Handle>
CUresult allocate_in_context(const Call& call, const Handle* made, Bytes bytes) {
  return allocate_block(current_holdings(), call, bytes, current_context(),
                        [&] { return std::pair(block_key(*made), bytes); });
}

// Managed memory counts in full, wherever its pages are.
constexpr auto allocate = [](const Call& call, const CUdeviceptr* address, std::size_t size,
                             auto...) {
  return allocate_in_context(call, address, bytes_of(size));
};

CUresult allocate_pitched(const Call& call, const CUdeviceptr* address, const std::size_t* pitch,
                          std::size_t width, std::size_t height, unsigned /*element*/) {
  // The driver chooses the pitch, which has been a multiple of 512 bytes on every card.
  const std::size_t likely_pitch = (std::min<std::size_t>(width, too_large) + 511) / 512 * 512;
  const auto size_at = [&](std::size_t row) {
    return bytes_of(static_cast<double>(row) * static_cast<double>(height));
  };
  return allocate_block(current_holdings(), call, size_at(likely_pitch), current_context(),
                        [&] { return std::pair(block_key(*address), size_at(*pitch)); });
}

constexpr auto create_array_3d = [](const Call& call, const auto* array,
                                    const CUDA_ARRAY3D_DESCRIPTOR* shape, unsigned levels = 1) {
  return shape != nullptr ? allocate_in_context(call, array, array_size(*shape, levels)) : call();
};

CUresult create_array(const Call& call, const CUarray* array, const CUDA_ARRAY_DESCRIPTOR* flat) {
  if (flat == nullptr) return call();
  const CUDA_ARRAY3D_DESCRIPTOR shape{flat->Width, flat->Height, 0, flat->Format,
                                      flat->NumChannels};
  return create_array_3d(call, array, &shape);
}

CUresult free_by_key(const Call& call, std::uint64_t key) {
  std::optional<CUresult> result;
  for_each_holdings([&](Holdings& holdings) {
    if (!result) result = holdings.free(call, key);
  });
  return result ? *result : call();
}

constexpr auto free_block = [](const Call& call, auto block, auto...) {
  return free_by_key(call, block_key(block));
};

CUresult create_physical(const Call& call, const CUmemGenericAllocationHandle* handle,
                         std::size_t size, const CUmemAllocationProp* properties,
                         unsigned long long /*flags*/) {
  return allocate_block(properties != nullptr ? holdings_at(properties->location) : nullptr, call,
                        bytes_of(size), nullptr,
                        [&] { return std::pair(physical_key(*handle), bytes_of(size)); });
}

CUresult release_physical(const Call& call, CUmemGenericAllocationHandle handle) {
  return free_by_key(call, physical_key(handle));
}

CUresult retain_physical(const Call& call, const CUmemGenericAllocationHandle* handle,
                         void* /*address*/) {
  const CUresult result = call();
  if (result == CUDA_SUCCESS)
    for_each_holdings([&](Holdings& holdings) { holdings.note_handle(physical_key(*handle)); });
  return result;
}

CUresult map_physical(const Call& call, CUdeviceptr address, std::size_t size,
                      std::size_t /*offset*/, CUmemGenericAllocationHandle handle,
                      unsigned long long /*flags*/) {
  const CUresult result = call();
  if (result != CUDA_SUCCESS) return result;
  for_each_holdings(
      [&](Holdings& holdings) { holdings.note_mapping(address, size, physical_key(handle)); });
  return result;
}

// One call may undo several mappings that lie side by side.
CUresult unmap_physical(const Call& call, CUdeviceptr address, std::size_t size) {
  const CUresult result = call();
  if (result == CUDA_SUCCESS)
    for_each_holdings([&](Holdings& holdings) { holdings.drop_mappings(address, size); });
  return result;
}

CUresult create_pool(const Call& call, const CUmemoryPool* pool, const CUmemPoolProps* properties) {
  const CUresult result = call();
  if (Holdings* const holdings =
          result == CUDA_SUCCESS ? holdings_at(properties->location) : nullptr)
    holdings->add_pool(*pool);
  return result;
}

CUresult destroy_pool(const Call& call, CUmemoryPool pool) {
  for_each_holdings([&](Holdings& holdings) { holdings.forget_pool(pool); });
  return call();
}

CUresult trim_pool(const Call& call, CUmemoryPool /*pool*/, std::size_t /*kept*/) {
  const CUresult result = call();
  for_each_holdings([](Holdings& holdings) { holdings.refresh(); });
  return result;
}

CUresult allocate_from_pool(const Call& call, CUdeviceptr* /*address*/, std::size_t size,
                            CUmemoryPool pool, CUstream stream) {
  Process* const process = Process::get();
  // Under capture this adds a node to the graph, which is charged when that is instantiated.
  if (process == nullptr || (!process->streams().may_query() && is_captured(call.stream(stream))))
    return call();
  Holdings* owner = nullptr;
  process->for_each_seat([&](Seat& seat) {
    if (owner == nullptr && seat.holdings().has_pool(pool)) owner = &seat.holdings();
  });
  return owner != nullptr ? owner->allocate_from(pool, call, bytes_of(size)) : call();
}

CUresult allocate_in_stream(const Call& call, CUdeviceptr* address, std::size_t size,
                            CUstream stream) {
  Process* const process = Process::get();
  const Stream* const known =
      process != nullptr ? process->streams().find(call.stream(stream)) : nullptr;
  CUmemoryPool pool = nullptr;
  if (known == nullptr || driver::current_pool(&pool, known->device) != CUDA_SUCCESS) return call();
  return allocate_from_pool(call, address, size, pool, stream);
}

constexpr auto instantiate = [](const Call& call, const CUgraphExec* made, CUgraph graph, auto...) {
  Holdings* const holdings = current_holdings();
  const GraphNeed need = holdings != nullptr ? need_of(graph) : GraphNeed();
  return holdings != nullptr && need.kept + need.passing > 0
             ? holdings->instantiate(call, made, need)
             : call();
};

CUresult destroy_graph(const Call& call, CUgraphExec graph) {
  for_each_holdings([&](Holdings& holdings) { holdings.forget_graph(graph); });
  return call();
}

void show_limit_as_size(std::size_t* total) {
  const Process* const process = Process::get();
  if (total != nullptr && process != nullptr && process->terms().limit > 0)
    *total = std::min(*total, static_cast<std::size_t>(process->terms().limit));
}

CUresult total_memory(const Call& call, std::size_t* total, CUdevice /*device*/) {
  const CUresult result = call();
  if (result == CUDA_SUCCESS) show_limit_as_size(total);
  return result;
}

CUresult free_and_total(const Call& call, std::size_t* free, std::size_t* total) {
  const CUresult result = call();
  if (result != CUDA_SUCCESS) return result;
  show_limit_as_size(total);
  if (Holdings* const holdings = current_holdings(); holdings != nullptr && free != nullptr)
    *free = std::min(*free, static_cast<std::size_t>(holdings->room()));
  return result;
}

// NVIDIA's header gives this type only to its own builds.
using InstantiateWithLog = CUresult (*)(CUgraphExec*, CUgraph, CUgraphNode*, char*, std::size_t);

}  // namespace

INFILL_HOOK(cuMemAlloc_v2, PFN_cuMemAlloc_v3020, 2, allocate)
INFILL_HOOK(cuMemAllocManaged, PFN_cuMemAllocManaged_v6000, 3, allocate)
INFILL_HOOK(cuMemAllocPitch_v2, PFN_cuMemAllocPitch_v3020, 5, allocate_pitched)
INFILL_HOOK(cuMemFree_v2, PFN_cuMemFree_v3020, 1, free_block)
INFILL_HOOK(cuMemFreeAsync, PFN_cuMemFreeAsync_v11020, 2, free_block)
INFILL_HOOK(cuMemFreeAsync_ptsz, PFN_cuMemFreeAsync_v11020, 2, free_block)

INFILL_HOOK(cuArrayCreate_v2, PFN_cuArrayCreate_v3020, 2, create_array)
INFILL_HOOK(cuArray3DCreate_v2, PFN_cuArray3DCreate_v3020, 2, create_array_3d)
INFILL_HOOK(cuMipmappedArrayCreate, PFN_cuMipmappedArrayCreate_v5000, 3, create_array_3d)
INFILL_HOOK(cuArrayDestroy, PFN_cuArrayDestroy_v2000, 1, free_block)
INFILL_HOOK(cuMipmappedArrayDestroy, PFN_cuMipmappedArrayDestroy_v5000, 1, free_block)

INFILL_HOOK(cuMemCreate, PFN_cuMemCreate_v10020, 4, create_physical)
INFILL_HOOK(cuMemRelease, PFN_cuMemRelease_v10020, 1, release_physical)
INFILL_HOOK(cuMemRetainAllocationHandle, PFN_cuMemRetainAllocationHandle_v11000, 2, retain_physical)
INFILL_HOOK(cuMemMap, PFN_cuMemMap_v10020, 5, map_physical)
INFILL_HOOK(cuMemUnmap, PFN_cuMemUnmap_v10020, 2, unmap_physical)

INFILL_HOOK(cuMemPoolCreate, PFN_cuMemPoolCreate_v11020, 2, create_pool)
INFILL_HOOK(cuMemPoolDestroy, PFN_cuMemPoolDestroy_v11020, 1, destroy_pool)
INFILL_HOOK(cuMemPoolTrimTo, PFN_cuMemPoolTrimTo_v11020, 2, trim_pool)
INFILL_HOOK(cuMemAllocAsync, PFN_cuMemAllocAsync_v11020, 3, allocate_in_stream)
INFILL_HOOK(cuMemAllocAsync_ptsz, PFN_cuMemAllocAsync_v11020, 3, allocate_in_stream)
INFILL_HOOK(cuMemAllocFromPoolAsync, PFN_cuMemAllocFromPoolAsync_v11020, 4, allocate_from_pool)
INFILL_HOOK(cuMemAllocFromPoolAsync_ptsz, PFN_cuMemAllocFromPoolAsync_v11020, 4, allocate_from_pool)

INFILL_HOOK(cuGraphInstantiate, InstantiateWithLog, 5, instantiate)
INFILL_HOOK(cuGraphInstantiate_v2, InstantiateWithLog, 5, instantiate)
INFILL_HOOK(cuGraphInstantiateWithFlags, PFN_cuGraphInstantiateWithFlags_v11040, 3, instantiate)
INFILL_HOOK(cuGraphInstantiateWithParams, PFN_cuGraphInstantiateWithParams_v12000, 3, instantiate)
INFILL_HOOK(cuGraphInstantiateWithParams_ptsz, PFN_cuGraphInstantiateWithParams_v12000, 3,
            instantiate)
INFILL_HOOK(cuGraphExecDestroy, PFN_cuGraphExecDestroy_v10000, 1, destroy_graph)

INFILL_HOOK(cuDeviceTotalMem_v2, PFN_cuDeviceTotalMem_v3020, 2, total_memory)
INFILL_HOOK(cuMemGetInfo_v2, PFN_cuMemGetInfo_v3020, 2, free_and_total)

}  // namespace infill::proxy
