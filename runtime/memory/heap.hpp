#pragma once

#include <memory>
#include <mutex>
#include <unordered_map>

#include "runtime/cuda/context.hpp"
#include "runtime/cuda/handles.hpp"
#include "runtime/memory/ledger.hpp"

namespace infill {

/// Holds a card's memory for the tenants of one scheduler: a ledger of their quotas, and one
/// stream-ordered pool, so that what one tenant frees can serve another. Unlike `cuMemFree`,
/// freeing into a pool never waits for the device.
class DeviceHeap {
 public:
  /// Without a `capacity`, the heap may use all the memory that is free now.
  /// @throws InputError, CudaError
  DeviceHeap(int ordinal, std::optional<Bytes> capacity);
  DeviceHeap(const DeviceHeap&) = delete;
  DeviceHeap& operator=(const DeviceHeap&) = delete;
  ~DeviceHeap();

  [[nodiscard]] const PrimaryContext& context() const noexcept { return context_; }
  [[nodiscard]] MemoryLedger& ledger() noexcept { return ledger_; }

  // For both functions, the context must be current, and `stream` must be null or not capturing.
  // `free` returns false if the block is still allocated.
  [[nodiscard]] CUdeviceptr allocate(std::size_t bytes, CUstream stream);
  [[nodiscard]] bool free(CUdeviceptr address, CUstream stream) const noexcept;

 private:
  void open_pool();

  PrimaryContext context_;
  MemoryLedger ledger_;
  std::mutex mutex_;
  // The pool is created at the first allocation, so that a device without pools can still be
  // scheduled.
  Owned<CUmemoryPool, &Driver::cuMemPoolDestroy> pool_;
  OwnedStream stream_;  // The stream for callers that pass a null one.
};

/// Holds one tenant's allocations. This class implements `Memory`, which documents the members.
class TenantHeap : public std::enable_shared_from_this<TenantHeap> {
 public:
  /// @throws InputError when the guarantee cannot be kept.
  TenantHeap(std::shared_ptr<DeviceHeap> device, std::string owner, Bytes guaranteed,
             std::optional<Bytes> limit);
  TenantHeap(const TenantHeap&) = delete;
  TenantHeap& operator=(const TenantHeap&) = delete;
  ~TenantHeap();

  [[nodiscard]] CUdeviceptr allocate(std::size_t bytes, CUstream stream);
  void deallocate(CUdeviceptr address, CUstream stream);
  [[nodiscard]] std::shared_ptr<const void> reserve(Bytes bytes);

  [[nodiscard]] const PrimaryContext& context() const noexcept { return device_->context(); }
  [[nodiscard]] MemoryLedger::Account& account() noexcept { return account_; }

  /// Frees, in all heaps, the blocks that were kept only for graphs that have since been destroyed.
  static void sweep() noexcept;

 private:
  struct Block {
    Bytes bytes = 0;
    bool is_owned = true;  // False once the user has deallocated the block.
    int graphs = 0;
  };
  using Blocks = std::unordered_map<CUdeviceptr, Block>;
  struct GraphHold;

  void hold_for(CUgraph graph, CUdeviceptr address);
  void free_if_unused(Blocks::iterator block, CUstream stream) noexcept;

  std::shared_ptr<DeviceHeap> device_;
  std::string owner_;
  MemoryLedger::Account account_;
  std::mutex mutex_;
  Blocks blocks_;
};

}  // namespace infill
