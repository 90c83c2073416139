// Implements the test driver's device memory as host memory, whose addresses are the device
// pointers.

#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <cstring>

#include <sanitizer/asan_interface.h>

#include "test/driver/shared_card.hpp"
#include "test/driver/state.hpp"

using namespace infill::test_driver;

namespace {

// Whole pages of zeros are left to the system, so that clearing a large block touches none of it.
void fill_bytes(std::byte* first, unsigned char value, std::size_t bytes) {
  constexpr std::size_t page = 64 * infill::KiB;  // This is a multiple of any usual page size.
  void* pages = first;
  std::size_t rest = bytes;
  if (value == 0 && bytes >= infill::MiB && std::align(page, page, pages, rest) != nullptr &&
      ::madvise(pages, rest / page * page, MADV_DONTNEED) == 0) {
    std::memset(first + bytes - (rest % page), 0, rest % page);
    bytes -= rest;
  }
  std::memset(first, value, bytes);
}

std::shared_ptr<std::byte> host_memory(std::size_t bytes) {
  if (bytes >= infill::GiB) {  // Such a block may be larger than the host's memory.
    void* const pages = ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                               MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    require(pages != MAP_FAILED, CUDA_ERROR_OUT_OF_MEMORY, nullptr);
    return {static_cast<std::byte*>(pages), [bytes](std::byte* data) {
              ASAN_UNPOISON_MEMORY_REGION(data, infill::MiB);
              ::munmap(data, bytes);
            }};
  }
  constexpr std::align_val_t alignment{256};
  void* const memory = ::operator new(bytes, alignment, std::nothrow);
  require(memory != nullptr, CUDA_ERROR_OUT_OF_MEMORY, nullptr);  // The host has too little.
  return {static_cast<std::byte*>(memory),
          [](std::byte* data) { ::operator delete(data, alignment); }};
}

Block fresh_block(std::size_t bytes) {
  Block block{host_memory(bytes), bytes};
  if (static const bool has_zeros = setting("TEST_DRIVER_ZEROS", 0) != 0; has_zeros) {
    fill_bytes(block.data.get(), 0, bytes);
    return block;
  }
  // New memory holds garbage, as on a card. Only the first MiB is filled, so that the untouched
  // pages of a large block cost nothing.
  std::memset(block.data.get(), 0xA5, std::min<std::size_t>(bytes, infill::MiB));
  return block;
}

// Returns what this process has taken from the card: its context, its pools, its physical memory,
// and its blocks outside those.
std::size_t taken_here() {
  static const auto for_context =
      static_cast<std::size_t>(setting("TEST_DRIVER_CONTEXT_MIB", 0) * infill::MiB);
  std::size_t sum = state().contexts.empty() ? 0 : for_context;
  for (const auto& [handle, memory] : state().physical) sum += memory.on_card;
  for (const auto& [handle, pool] : state().pools) sum += pool.reserved;
  for (const auto& [address, block] : state().memory)
    sum += block.is_host || block.is_virtual || state().pools.contains(block.pool) ? 0 : block.size;
  return sum;
}

// Returns the size of the pool's blocks. `counts_freed` includes those whose frees their streams
// have yet to reach, which the pool can neither reuse nor give back.
std::size_t in_blocks(CUmemoryPool pool, bool counts_freed) {
  std::size_t sum = 0;
  for (const auto& [address, block] : state().memory)
    sum += block.pool == pool && (counts_freed || !block.is_freed) ? block.size : 0;
  return sum;
}

// Allocates a block. A freed block comes back at its old address with its old contents, as on a
// card.
CUdeviceptr new_block(std::size_t bytes) {
  require(bytes > 0, CUDA_ERROR_INVALID_VALUE, "an empty allocation");
  require(bytes <= total_memory, CUDA_ERROR_OUT_OF_MEMORY, nullptr);
  auto& spares = state().spare_blocks;
  const auto spare = std::ranges::find(spares, bytes, &Block::size);
  Block block = spare != spares.end() ? Block{spare->data, bytes} : fresh_block(bytes);
  if (spare != spares.end()) spares.erase(spare);
  ASAN_UNPOISON_MEMORY_REGION(block.data.get(), std::min<std::size_t>(bytes, infill::MiB));
  const auto address = reinterpret_cast<CUdeviceptr>(block.data.get());
  state().memory[address] = std::move(block);
  return address;
}

void free_block(CUdeviceptr address) {
  constexpr std::size_t spares_kept = 16;
  auto& spares = state().spare_blocks;
  spares.push_front(std::move(state().memory.extract(find(state().memory, address)).mapped()));
  const Block& block = spares.front();
  ASAN_POISON_MEMORY_REGION(block.data.get(), std::min<std::size_t>(block.size, infill::MiB));
  if (spares.size() > spares_kept) spares.pop_back();
}

const Block* block_at(const void* pointer) {
  const auto address = reinterpret_cast<CUdeviceptr>(pointer);
  const auto after = state().memory.upper_bound(address);
  if (after == state().memory.begin()) return nullptr;
  const auto& [base, block] = *std::prev(after);
  return address < base + block.size && !block.is_freed ? &block : nullptr;
}

std::byte* checked(CUdeviceptr address, std::size_t bytes) {
  auto* const first = std::bit_cast<std::byte*>(address);
  const Block* const block = block_at(first);
  require(block != nullptr && first + bytes <= block->data.get() + block->size,
          CUDA_ERROR_INVALID_VALUE, "outside any allocation");
  return first;
}

void enqueue_copy(CUstream stream, void* to, const void* from, std::size_t bytes) {
  enqueue(stream,
          {.run = [=] { std::memmove(to, from, bytes); }, .type = CU_GRAPH_NODE_TYPE_MEMCPY});
}

}  // namespace

std::size_t infill::test_driver::free_on_card() {
  return total_memory - std::min(total_memory, taken_here() + taken_by_others());
}

void infill::test_driver::publish_memory() { publish_taken(taken_here()); }

CUdeviceptr infill::test_driver::reserve_addresses(std::size_t bytes) {
  Block block{.data = host_memory(bytes), .size = bytes, .is_virtual = true};
  const auto address = reinterpret_cast<CUdeviceptr>(block.data.get());
  state().memory[address] = std::move(block);
  return address;
}

CUresult cuMemAlloc(CUdeviceptr* address, std::size_t bytes) {
  return call("cuMemAlloc", Needs::context, [&] {
    require_no_capture();
    require(bytes <= free_on_card(), CUDA_ERROR_OUT_OF_MEMORY, nullptr);
    *address = new_block(bytes);
    state().memory.at(*address).context = current_context();
    publish_memory();
  });
}

CUresult cuMemFree(CUdeviceptr address) {
  return call("cuMemFree", Needs::teardown, [&] {
    require_no_capture();
    run_all();  // Freeing waits for the whole device, as it does on a card.
    free_block(address);
    publish_memory();
  });
}

CUresult cuMemHostAlloc(void** pointer, std::size_t bytes, unsigned /*flags*/) {
  return call("cuMemHostAlloc", Needs::context, [&] {
    require_no_capture();
    Block& block = state().memory.at(new_block(bytes));
    block.is_host = true;
    *pointer = block.data.get();
  });
}

CUresult cuMemFreeHost(void* pointer) { return cuMemFree(reinterpret_cast<CUdeviceptr>(pointer)); }

CUresult cuPointerGetAttribute(void* value, CUpointer_attribute attribute, CUdeviceptr address) {
  return call("cuPointerGetAttribute", Needs::init, [&] {
    const Block* const block = block_at(std::bit_cast<const void*>(address));
    // An address outside every block is ordinary host memory.
    require(block != nullptr, CUDA_ERROR_INVALID_VALUE, nullptr);
    if (attribute == CU_POINTER_ATTRIBUTE_DEVICE_POINTER) {
      *static_cast<CUdeviceptr*>(value) = address;
      return;
    }
    require(attribute == CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CUDA_ERROR_NOT_SUPPORTED, nullptr);
    *static_cast<unsigned*>(value) = block->is_host ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
  });
}

CUresult cuMemPoolCreate(CUmemoryPool* pool, const CUmemPoolProps* properties) {
  return call("cuMemPoolCreate", Needs::context, [&] {
    require(properties->allocType == CU_MEM_ALLOCATION_TYPE_PINNED &&
                properties->location.type == CU_MEM_LOCATION_TYPE_DEVICE &&
                properties->location.id == current_device(),
            CUDA_ERROR_INVALID_VALUE, "not a pool of this device");
    state().pools[*pool = state().new_handle<CUmemoryPool>()] = {};
  });
}

CUresult cuMemPoolSetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void* value) {
  return call("cuMemPoolSetAttribute", Needs::context, [&] {
    Pool& settings = find(state().pools, pool)->second;
    if (attribute == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD) {
      settings.keeps_memory = *static_cast<cuuint64_t*>(value) > 0;
    } else if (attribute == CU_MEMPOOL_ATTR_REUSE_ALLOW_INTERNAL_DEPENDENCIES) {
      settings.adds_waits = *static_cast<int*>(value) != 0;
    }
  });
}

CUresult cuMemPoolGetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void* value) {
  return call("cuMemPoolGetAttribute", Needs::init, [&] {
    const std::size_t reserved = find(state().pools, pool)->second.reserved;
    const bool is_used = attribute == CU_MEMPOOL_ATTR_USED_MEM_CURRENT;
    require(is_used || attribute == CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT, CUDA_ERROR_NOT_SUPPORTED,
            nullptr);
    *static_cast<cuuint64_t*>(value) = is_used ? in_blocks(pool, false) : reserved;
  });
}

CUresult cuMemPoolTrimTo(CUmemoryPool pool, std::size_t kept) {
  return call("cuMemPoolTrimTo", Needs::init, [&] {
    std::size_t& reserved = find(state().pools, pool)->second.reserved;
    reserved = std::min(reserved, std::max(kept, in_blocks(pool, true)));
    publish_memory();
  });
}

CUresult cuMemPoolDestroy(CUmemoryPool pool) {
  return call("cuMemPoolDestroy", Needs::teardown, [&] {
    state().pools.erase(find(state().pools, pool));
    publish_memory();
  });
}

// A pool keeps the memory of freed blocks, and takes from the card only what it then lacks.
CUresult cuMemAllocFromPoolAsync(CUdeviceptr* address, std::size_t bytes, CUmemoryPool pool,
                                 CUstream stream) {
  return call("cuMemAllocFromPoolAsync", Needs::context, [&] {
    Pool& settings = find(state().pools, pool)->second;
    require((settings.keeps_memory && !settings.adds_waits) || is_lenient(),
            CUDA_ERROR_INVALID_VALUE, "the pool's defaults make streams wait");
    if (!find_stream(stream).capture) require_no_capture();
    const std::size_t needed = in_blocks(pool, true) + std::min(bytes, 2 * total_memory);
    require(needed <= settings.reserved + free_on_card(), CUDA_ERROR_OUT_OF_MEMORY, nullptr);
    *address = new_block(bytes);
    state().memory.at(*address).pool = pool;
    settings.reserved = std::max(settings.reserved, needed);
    publish_memory();
    enqueue(stream, {.type = CU_GRAPH_NODE_TYPE_MEM_ALLOC, .bytes = bytes});
  });
}

CUresult cuMemFreeAsync(CUdeviceptr address, CUstream stream) {
  return call("cuMemFreeAsync", Needs::context, [&] {
    if (find_stream(stream).capture && find(state().memory, address)->second.is_virtual)
      return enqueue(stream, {.type = CU_GRAPH_NODE_TYPE_MEM_FREE, .address = address});
    require(!find_stream(stream).capture, CUDA_ERROR_INVALID_VALUE,
            "only a graph's own allocation can be freed under capture");
    Block& block = find(state().memory, address)->second;
    require(!std::exchange(block.is_freed, true), CUDA_ERROR_INVALID_VALUE, "freed twice");
    enqueue(stream, {.run = [address] { free_block(address); }});
  });
}

CUresult cuMemGetInfo(std::size_t* free, std::size_t* total) {
  return call("cuMemGetInfo", Needs::context, [&] {
    *free = free_on_card();
    *total = total_memory;
  });
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, std::size_t bytes, CUstream stream) {
  return call("cuMemcpyHtoDAsync", Needs::context,
              [&] { enqueue_copy(stream, checked(to, bytes), from, bytes); });
}

CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, std::size_t bytes, CUstream stream) {
  return call("cuMemcpyDtoHAsync", Needs::context,
              [&] { enqueue_copy(stream, to, checked(from, bytes), bytes); });
}

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, std::size_t bytes, CUstream stream) {
  return call("cuMemcpyAsync", Needs::context,
              [&] { enqueue_copy(stream, checked(to, bytes), checked(from, bytes), bytes); });
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, std::size_t bytes, CUstream stream) {
  return call("cuMemsetD8Async", Needs::context, [&] {
    enqueue(stream, {.run = [=, target = checked(to, bytes)] { fill_bytes(target, value, bytes); },
                     .type = CU_GRAPH_NODE_TYPE_MEMSET});
  });
}
