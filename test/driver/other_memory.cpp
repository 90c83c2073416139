// Implements the kinds of allocation that other programs use and that infill's runtime does not.
// They are here for the tests of `infill run`.

#include <algorithm>
#include <bit>

#include "test/driver/state.hpp"

using namespace infill::test_driver;

namespace {

constexpr std::size_t granule = 2 * infill::MiB;

void drop_reference(CUmemGenericAllocationHandle handle) {
  const auto memory = find(state().physical, handle);
  if (--memory->second.references == 0) state().physical.erase(memory);
  publish_memory();
}

}  // namespace

CUresult cuMemAllocManaged(CUdeviceptr* address, std::size_t bytes, unsigned /*flags*/) {
  return cuMemAlloc(address, bytes);
}

CUresult cuMemAllocPitch(CUdeviceptr* address, std::size_t* pitch, std::size_t width,
                         std::size_t height, unsigned /*element*/) {
  *pitch = (width + 511) / 512 * 512;
  return cuMemAlloc(address, *pitch * height);
}

// An array is a block whose channels take four bytes each, and its handle is the block's address.
CUresult cuArray3DCreate(CUarray* array, const CUDA_ARRAY3D_DESCRIPTOR* shape) {
  const std::size_t elements = shape->Width * std::max<std::size_t>(shape->Height, 1) *
                               std::max<std::size_t>(shape->Depth, 1);
  CUdeviceptr address = 0;
  const CUresult result = cuMemAlloc(&address, elements * shape->NumChannels * 4);
  *array = std::bit_cast<CUarray>(address);
  return result;
}

CUresult cuArrayCreate(CUarray* array, const CUDA_ARRAY_DESCRIPTOR* flat) {
  const CUDA_ARRAY3D_DESCRIPTOR shape{flat->Width, flat->Height, 0, flat->Format,
                                      flat->NumChannels};
  return cuArray3DCreate(array, &shape);
}

CUresult cuArrayDestroy(CUarray array) { return cuMemFree(std::bit_cast<CUdeviceptr>(array)); }

CUresult cuDeviceGetDefaultMemPool(CUmemoryPool* pool, CUdevice device) {
  return call("cuDeviceGetDefaultMemPool", Needs::init, [&] {
    CUmemoryPool& own = state().default_pools[device];
    if (own == nullptr) state().pools[own = state().new_handle<CUmemoryPool>()] = {};
    *pool = own;
  });
}

CUresult cuDeviceGetMemPool(CUmemoryPool* pool, CUdevice device) {
  return cuDeviceGetDefaultMemPool(pool, device);
}

// Under capture this adds a node, whose memory the test driver never takes from the card.
CUresult cuMemAllocAsync(CUdeviceptr* address, std::size_t bytes, CUstream stream) {
  std::optional<CUdevice> device;
  const CUresult result = call("cuMemAllocAsync", Needs::context, [&] {
    if (!find_stream(stream).capture) {
      device = current_device();
      return;
    }
    *address = reserve_addresses(bytes);
    enqueue(stream, {.type = CU_GRAPH_NODE_TYPE_MEM_ALLOC, .bytes = bytes, .address = *address});
  });
  CUmemoryPool pool = nullptr;
  if (!device || cuDeviceGetMemPool(&pool, *device) != CUDA_SUCCESS) return result;
  return cuMemAllocFromPoolAsync(address, bytes, pool, stream);
}

CUresult cuMemGetAllocationGranularity(std::size_t* bytes,
                                       const CUmemAllocationProp* /*properties*/,
                                       CUmemAllocationGranularity_flags /*option*/) {
  *bytes = granule;
  return CUDA_SUCCESS;
}

CUresult cuMemCreate(CUmemGenericAllocationHandle* handle, std::size_t bytes,
                     const CUmemAllocationProp* properties, unsigned long long /*flags*/) {
  return call("cuMemCreate", Needs::init, [&] {
    require(bytes > 0 && bytes % granule == 0, CUDA_ERROR_INVALID_VALUE, "not whole granules");
    const std::size_t on_card =
        properties->location.type == CU_MEM_LOCATION_TYPE_DEVICE ? bytes : 0;
    require(on_card <= free_on_card(), CUDA_ERROR_OUT_OF_MEMORY, nullptr);
    state().physical[*handle = state().handles += 16] = {on_card};
    publish_memory();
  });
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle) {
  return call("cuMemRelease", Needs::release, [&] { drop_reference(handle); });
}

CUresult cuMemRetainAllocationHandle(CUmemGenericAllocationHandle* handle, void* address) {
  return call("cuMemRetainAllocationHandle", Needs::init, [&] {
    *handle = find(state().mappings, std::bit_cast<CUdeviceptr>(address))->second;
    ++state().physical.at(*handle).references;
  });
}

// The values are kept with the addresses, and not with the physical memory that is mapped there.
CUresult cuMemAddressReserve(CUdeviceptr* address, std::size_t bytes, std::size_t /*alignment*/,
                             CUdeviceptr /*wanted*/, unsigned long long /*flags*/) {
  return call("cuMemAddressReserve", Needs::init, [&] { *address = reserve_addresses(bytes); });
}

CUresult cuMemAddressFree(CUdeviceptr address, std::size_t /*bytes*/) {
  return call("cuMemAddressFree", Needs::release,
              [&] { state().memory.erase(find(state().memory, address)); });
}

CUresult cuMemMap(CUdeviceptr address, std::size_t /*bytes*/, std::size_t /*offset*/,
                  CUmemGenericAllocationHandle handle, unsigned long long /*flags*/) {
  return call("cuMemMap", Needs::init, [&] {
    Physical& memory = find(state().physical, handle)->second;
    require(state().mappings.emplace(address, handle).second, CUDA_ERROR_INVALID_VALUE,
            "the address is mapped already");
    ++memory.references;
  });
}

CUresult cuMemUnmap(CUdeviceptr address, std::size_t bytes) {
  return call("cuMemUnmap", Needs::release, [&] {
    auto& mappings = state().mappings;
    for (auto at = find(mappings, address); at != mappings.end() && at->first < address + bytes;
         at = mappings.erase(at))
      drop_reference(at->second);
  });
}

CUresult cuMemSetAccess(CUdeviceptr, std::size_t, const CUmemAccessDesc*, std::size_t) {
  return CUDA_SUCCESS;
}
