#include "runtime/memory/heap.hpp"

#include <algorithm>
#include <atomic>
#include <limits>

#include <fmt/format.h>

#include "base/units.hpp"

namespace infill {
namespace {

Bytes capacity_of(const PrimaryContext& context, std::optional<Bytes> asked) {
  const ContextScope scope(context);
  std::size_t free = 0;
  std::size_t total = 0;
  INFILL_CU(cuMemGetInfo, &free, &total);
  if (asked && (*asked < 0 || *asked > static_cast<Bytes>(total))) {
    throw InputError("the scheduler's memory must be from 0 to the card's " +
                     format_memory(static_cast<Bytes>(total)));
  }
  return asked.value_or(static_cast<Bytes>(free));
}

// Returns the graph that the stream is being captured into, or null.
CUgraph graph_of(CUstream stream) {
  if (stream == nullptr) return nullptr;
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  CUgraph graph = nullptr;
  INFILL_CU(cuStreamGetCaptureInfo, stream, &status, nullptr, &graph, nullptr, nullptr, nullptr);
  return status == CU_STREAM_CAPTURE_STATUS_ACTIVE ? graph : nullptr;
}

}  // namespace

DeviceHeap::DeviceHeap(int ordinal, std::optional<Bytes> capacity)
    : context_(ordinal), ledger_(capacity_of(context_, capacity)) {}

DeviceHeap::~DeviceHeap() {
  const ContextScope scope(context_, std::nothrow);
  if (stream_.get() != nullptr) driver().cuStreamSynchronize(stream_.get());
  stream_ = {};
  pool_ = {};
}

void DeviceHeap::open_pool() {
  const std::scoped_lock lock(mutex_);
  if (pool_.get() != nullptr) return;
  CUmemPoolProps properties{};
  properties.allocType = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.location = {CU_MEM_LOCATION_TYPE_DEVICE, context_.device()};
  CUmemoryPool created = nullptr;
  INFILL_CU(cuMemPoolCreate, &created, &properties);
  decltype(pool_) pool(created);
  cuuint64_t keep_all = std::numeric_limits<cuuint64_t>::max();
  INFILL_CU(cuMemPoolSetAttribute, created, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &keep_all);
  // With this attribute on, one tenant's stream could wait for another's, to reuse its memory.
  int off = 0;
  INFILL_CU(cuMemPoolSetAttribute, created, CU_MEMPOOL_ATTR_REUSE_ALLOW_INTERNAL_DEPENDENCIES,
            &off);
  stream_ = make_stream();
  pool_ = std::move(pool);
}

CUdeviceptr DeviceHeap::allocate(std::size_t bytes, CUstream stream) {
  open_pool();
  CUdeviceptr address = 0;
  INFILL_CU(cuMemAllocFromPoolAsync, &address, bytes, pool_.get(),
            stream != nullptr ? stream : stream_.get());
  if (stream != nullptr) return address;
  const CUresult result = driver().cuStreamSynchronize(stream_.get());
  if (result != CUDA_SUCCESS) std::ignore = free(address, nullptr);
  check_cuda(result, "cuStreamSynchronize");
  return address;
}

bool DeviceHeap::free(CUdeviceptr address, CUstream stream) const noexcept {
  const CUresult result = with_retries(
      [&] { return driver().cuMemFreeAsync(address, stream != nullptr ? stream : stream_.get()); });
  return result == CUDA_SUCCESS || is_sticky(result);  // A dead context has nothing left to free.
}

// A `GraphHold` keeps a block allocated for as long as a graph may use it. The driver calls `end`
// on a thread that must not call CUDA, so `end` only puts the hold on a list for `sweep`.
struct TenantHeap::GraphHold {
  static inline std::atomic<GraphHold*> ended = nullptr;

  static void end(void* pointer) {
    auto* const hold = static_cast<GraphHold*>(pointer);
    hold->next = ended.load();
    while (!ended.compare_exchange_weak(hold->next, hold)) {
    }
  }

  std::shared_ptr<TenantHeap> heap;
  CUdeviceptr address = 0;
  GraphHold* next = nullptr;
};

TenantHeap::TenantHeap(std::shared_ptr<DeviceHeap> device, std::string owner, Bytes guaranteed,
                       std::optional<Bytes> limit)
    : device_(std::move(device)),
      owner_(std::move(owner)),
      account_(device_->ledger(), owner_, guaranteed, limit) {}

TenantHeap::~TenantHeap() {
  if (blocks_.empty()) return;
  const ContextScope scope(device_->context(), std::nothrow);
  for (const auto& block : blocks_) std::ignore = device_->free(block.first, nullptr);
}

CUdeviceptr TenantHeap::allocate(std::size_t bytes, CUstream stream) {
  if (bytes == 0) return 0;
  sweep();
  const ContextScope scope(device_->context());
  CUgraph graph = graph_of(stream);
  const auto charge = static_cast<Bytes>(std::min<std::size_t>(bytes, std::uint64_t{1} << 62U));
  account_.charge(charge);
  CUdeviceptr address = 0;
  try {
    // On a capturing stream, the allocation would become a node, and a graph with such nodes cannot
    // be cloned or cut.
    address = device_->allocate(bytes, graph != nullptr ? nullptr : stream);
  } catch (...) {
    account_.credit(charge);
    throw;
  }

  const std::scoped_lock lock(mutex_);
  const auto block = blocks_.insert_or_assign(address, Block{charge}).first;
  try {
    if (graph != nullptr) hold_for(graph, address);
  } catch (...) {
    block->second.is_owned = false;
    free_if_unused(block, nullptr);
    throw;
  }
  return address;
}

void TenantHeap::deallocate(CUdeviceptr address, CUstream stream) {
  if (address == 0) return;
  sweep();
  const ContextScope scope(device_->context(), std::nothrow);
  const std::scoped_lock lock(mutex_);
  const auto block = blocks_.find(address);
  if (block == blocks_.end() || !block->second.is_owned) {
    throw InputError(fmt::format(
        "{}: {:#x} is not one of its allocations, or has been freed already", owner_, address));
  }
  try {
    with_retries([&] {
      if (CUgraph graph = graph_of(stream)) hold_for(graph, address);
    });
  } catch (const CudaError& error) {
    // Work may still use the block, so it stays charged until the heap is destroyed.
    if (!is_sticky(static_cast<CUresult>(error.code()))) return;
  }
  block->second.is_owned = false;
  free_if_unused(block, stream);
}

std::shared_ptr<const void> TenantHeap::reserve(Bytes bytes) {
  if (bytes < 0) throw InputError(owner_ + ": a reservation must be of 0 bytes or more");
  sweep();
  account_.charge(bytes);
  return {this, [self = shared_from_this(), bytes](const void*) { self->account_.credit(bytes); }};
}

void TenantHeap::hold_for(CUgraph graph, CUdeviceptr address) {
  auto hold = std::make_unique<GraphHold>(shared_from_this(), address);
  CUuserObject object = nullptr;
  INFILL_CU(cuUserObjectCreate, &object, hold.get(), &GraphHold::end, 1,
            CU_USER_OBJECT_NO_DESTRUCTOR_SYNC);
  std::ignore = hold.release();
  ++blocks_.at(address).graphs;
  const CUresult result = driver().cuGraphRetainUserObject(graph, object, 1, 0);
  driver().cuUserObjectRelease(object, 1);
  check_cuda(result, "cuGraphRetainUserObject");
}

void TenantHeap::free_if_unused(Blocks::iterator block, CUstream stream) noexcept {
  const auto& [bytes, is_owned, graphs] = block->second;
  if (is_owned || graphs > 0 || !device_->free(block->first, stream)) return;
  account_.credit(bytes);
  blocks_.erase(block);
}

void TenantHeap::sweep() noexcept {
  if (GraphHold::ended.load(std::memory_order_relaxed) == nullptr) return;
  for (GraphHold* next = GraphHold::ended.exchange(nullptr); next != nullptr;) {
    const std::unique_ptr<GraphHold> hold(std::exchange(next, next->next));
    TenantHeap& heap = *hold->heap;
    const ContextScope scope(heap.device_->context(), std::nothrow);
    const std::scoped_lock lock(heap.mutex_);
    const auto block = heap.blocks_.find(hold->address);
    --block->second.graphs;
    heap.free_if_unused(block, nullptr);
  }
}

}  // namespace infill
