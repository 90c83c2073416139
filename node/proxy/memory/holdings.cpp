#include "node/proxy/memory/holdings.hpp"

#include "node/proxy/driver.hpp"

namespace infill::proxy {
namespace {

Bytes pool_bytes(CUmemoryPool pool, CUmemPool_attribute attribute) noexcept {
  cuuint64_t bytes = 0;
  driver::pool_attribute(pool, attribute, &bytes);
  return bytes_of(std::size_t{bytes});
}

Bytes reserved_by(CUmemoryPool pool) noexcept {
  return pool_bytes(pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT);
}

}  // namespace

bool Holdings::reserve(Bytes bytes) noexcept {
  const Lock lock(mutex_);
  return charge(bytes);
}

void Holdings::keep(std::uint64_t key, Block block, Bytes reserved) noexcept {
  const Lock lock(mutex_);
  // The driver may give out a released handle again while its memory is still mapped. Both blocks
  // then count until the last reference to either has gone.
  const Bytes made = block.bytes;
  if (const Block* const old = blocks_.find(key)) {
    block.bytes += old->bytes;
    block.references += old->references;
  }
  quota_.adjust((blocks_.put(key, block) != nullptr ? made : 0) - reserved);
}

std::optional<CUresult> Holdings::free(const Call& call, std::uint64_t key) noexcept {
  Block block;
  {
    const Lock lock(mutex_);
    Block* const found = blocks_.find(key);
    if (found == nullptr) return std::nullopt;
    // The entry goes first, since another thread may get the same address as soon as it is free.
    block = {found->references == 1 ? found->bytes : 0, found->context};
    if (--found->references == 0) blocks_.erase(key);
  }
  const CUresult result = call();  // This may wait for the whole GPU, so the mutex is not held.
  keep(result == CUDA_SUCCESS ? 0 : key, block, block.bytes);
  return result;
}

void Holdings::note_handle(std::uint64_t handle) noexcept {
  const Lock lock(mutex_);
  if (Block* const block = blocks_.find(handle)) ++block->references;
}

void Holdings::note_mapping(CUdeviceptr address, std::size_t size, std::uint64_t handle) noexcept {
  const Lock lock(mutex_);
  Block* const block = blocks_.find(handle);
  if (block != nullptr && mappings_.put(address, {handle, size}) != nullptr) ++block->references;
}

void Holdings::drop_mappings(CUdeviceptr address, std::size_t size) noexcept {
  const Lock lock(mutex_);
  if (const Mapping* const only = mappings_.find(address); only != nullptr && only->size == size) {
    release(only->block);
    return mappings_.erase(address);
  }
  mappings_.erase_if([&](std::uint64_t start, const Mapping& mapping) {
    const bool is_inside = start >= address && start - address < size;
    if (is_inside) release(mapping.block);
    return is_inside;
  });
}

void Holdings::release(std::uint64_t key) noexcept {
  Block* const block = blocks_.find(key);
  if (block == nullptr || --block->references > 0) return;
  quota_.adjust(-block->bytes);
  blocks_.erase(key);
}

void Holdings::add_pool(CUmemoryPool pool) noexcept {
  const Lock lock(mutex_);
  if (pools_.find(key_of(pool)) == nullptr) pools_.put(key_of(pool), {pool, 0});
}

bool Holdings::has_pool(CUmemoryPool pool) noexcept {
  const Lock lock(mutex_);
  if (pools_.find(key_of(pool)) != nullptr) return true;
  CUmemoryPool own = nullptr;
  return driver::default_pool(&own, device_) == CUDA_SUCCESS && own == pool &&
         pools_.put(key_of(pool), {pool, 0}) != nullptr;
}

CUresult Holdings::allocate_from(CUmemoryPool pool, const Call& call, Bytes bytes) noexcept {
  const Lock lock(mutex_);
  Pool* const known = pools_.find(key_of(pool));
  if (known == nullptr) return call();
  shed_excess();
  if (has_excess_ && !fits_in_use(*known, bytes)) return CUDA_ERROR_OUT_OF_MEMORY;
  const auto growth = [&] {
    const RelaxedCapture relaxed;
    const Bytes in_use = pool_bytes(pool, CU_MEMPOOL_ATTR_USED_MEM_CURRENT);
    return std::max<Bytes>(in_use + bytes - known->reserved, 0);
  };
  // `charge` may trim this very pool to make room. The pool must then grow by more, hence the loop.
  Bytes charged = 0;
  for (Bytes needed = growth(); needed > charged; needed = growth()) {
    if (!charge(needed - charged)) {
      quota_.adjust(-charged);
      return CUDA_ERROR_OUT_OF_MEMORY;
    }
    charged = needed;
  }
  const CUresult result = call();
  const RelaxedCapture relaxed;
  const Bytes before = std::exchange(known->reserved, reserved_by(pool));
  // The pool may grow by more than was charged, when it cannot yet reuse what was freed on another
  // stream. The program has its memory by then, so the excess is counted, and trimmed later.
  const Bytes extra = known->reserved - before - charged;
  if (extra > 0 && quota_.charge(extra)) return result;
  has_excess_ |= extra > 0;
  quota_.adjust(extra);
  return result;
}

void Holdings::shed_excess() noexcept {
  if (!has_excess_) return;
  trim();
  has_excess_ = !quota_.charge(0);
}

// Returns whether the quota would allow `bytes` more if the pool kept nothing unused.
bool Holdings::fits_in_use(const Pool& pool, Bytes bytes) noexcept {
  const RelaxedCapture relaxed;
  const Bytes unused = pool.reserved - pool_bytes(pool.handle, CU_MEMPOOL_ATTR_USED_MEM_CURRENT);
  quota_.adjust(-unused);
  const bool fits = quota_.charge(bytes);
  quota_.adjust(fits ? unused - bytes : unused);
  if (!fits) quota_.count_refusal();
  return fits;
}

void Holdings::forget_pool(CUmemoryPool pool) noexcept {
  const Lock lock(mutex_);
  if (const Pool* const known = pools_.find(key_of(pool))) quota_.adjust(-known->reserved);
  pools_.erase(key_of(pool));
}

CUresult Holdings::instantiate(const Call& call, const CUgraphExec* made, GraphNeed need) noexcept {
  const Lock lock(mutex_);
  // The graph has no handle yet, so it is entered under a key that no handle has.
  constexpr std::uint64_t unmade = 1;
  const Bytes before = graphs_need();
  graphs_.put(unmade, need);
  const Bytes needed = graphs_need();
  graphs_.erase(unmade);
  const Bytes charged = std::max<Bytes>(needed - std::max(before, for_graphs_), 0);
  if (charged > 0 && !charge(charged)) return CUDA_ERROR_OUT_OF_MEMORY;
  for_graphs_ += charged;
  const CUresult result = call();
  if (result == CUDA_SUCCESS) graphs_.put(key_of(*made), need);
  settle();
  return result;
}

void Holdings::forget_graph(CUgraphExec graph) noexcept {
  const Lock lock(mutex_);
  if (graphs_.find(key_of(graph)) == nullptr) return;
  graphs_.erase(key_of(graph));
  settle();
}

void Holdings::forget_context(CUcontext context) noexcept {
  const Lock lock(mutex_);
  Bytes freed = 0;
  blocks_.erase_if([&](std::uint64_t /*key*/, const Block& block) {
    if (block.context == context) freed += block.bytes;
    return block.context == context;
  });
  quota_.adjust(-freed);
}

Bytes Holdings::room() noexcept {
  const Lock lock(mutex_);
  settle();
  return quota_.room();
}

void Holdings::refresh() noexcept {
  // The proxy's own thread calls this, and must not wait behind an allocation.
  if (!mutex_.try_lock()) return;
  if (!is_exiting_) {
    settle();
    if (has_excess_) trim();
  }
  quota_.refresh();
  mutex_.unlock();
}

// Before it refuses, this gives back what pools and graphs keep unused, as the driver itself would.
bool Holdings::charge(Bytes bytes) noexcept {
  if (quota_.charge(bytes)) return true;
  if (pools_.size() > 0 || for_graphs_ > 0) {
    trim();
    if (quota_.charge(bytes)) return true;
  }
  quota_.count_refusal();
  return false;
}

void Holdings::trim() noexcept {
  const RelaxedCapture relaxed;
  pools_.for_each([](const Pool& pool) { driver::trim_pool(pool.handle, 0); });
  if (for_graphs_ > 0) driver::trim_graph_memory(device_);
  settle();
}

// Makes the charges for pools and graphs agree with the driver.
void Holdings::settle() noexcept {
  if (pools_.size() == 0 && graphs_.size() == 0 && for_graphs_ == 0) return;
  const RelaxedCapture relaxed;
  Bytes change = -for_graphs_;
  pools_.for_each([&](Pool& pool) {
    const Bytes before = std::exchange(pool.reserved, reserved_by(pool.handle));
    change += pool.reserved - before;
  });
  cuuint64_t reserved = 0;
  driver::graph_memory(device_, CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT, &reserved);
  for_graphs_ = std::max(graphs_need(), bytes_of(std::size_t{reserved}));
  quota_.adjust(change + for_graphs_);
}

Bytes Holdings::graphs_need() noexcept {
  GraphNeed all;
  graphs_.for_each([&](const GraphNeed& need) {
    all = {all.kept + need.kept, std::max(all.passing, need.passing)};
  });
  return all.kept + all.passing;
}

}  // namespace infill::proxy
