#pragma once

#include "node/proxy/call.hpp"
#include "node/proxy/memory/quota.hpp"
#include "node/proxy/memory/sizes.hpp"
#include "node/proxy/table.hpp"

namespace infill::proxy {

/// `Holdings` knows what this process has allocated on one GPU, and charges its quota for it. Each
/// member that takes a `Call` makes that call, or else returns the driver's out-of-memory error.
/// This class is thread-safe.
class Holdings {
 public:
  Holdings(Link& link, const node::Hello& hello, CUdevice device) noexcept
      : quota_(link, hello), device_(device) {}

  /// A `Block` is an allocation that has a size of its own: linear memory, an array, or physical
  /// memory from `cuMemCreate`.
  struct Block {
    Bytes bytes = 0;
    CUcontext context = nullptr;  ///< The context with which it is destroyed, if any.
    int references = 1;           ///< Physical memory has one for each handle and each mapping.
  };

  /// Charges for a block that is about to be made. Follow this with `keep`, even if the call fails.
  [[nodiscard]] bool reserve(Bytes bytes) noexcept;
  /// Records the block under its address or handle, or gives the charge back if `key` is 0.
  void keep(std::uint64_t key, Block block, Bytes reserved) noexcept;
  /// Drops a reference to the block. Returns nullopt, without making the call, if it is not here.
  [[nodiscard]] std::optional<CUresult> free(const Call& call, std::uint64_t key) noexcept;

  void note_handle(std::uint64_t handle) noexcept;
  void note_mapping(CUdeviceptr address, std::size_t size, std::uint64_t handle) noexcept;
  void drop_mappings(CUdeviceptr address, std::size_t size) noexcept;

  // A pool counts with all that it has reserved from the GPU, in use or not.
  void add_pool(CUmemoryPool pool) noexcept;
  /// Returns whether the pool is this GPU's default one, or was added.
  [[nodiscard]] bool has_pool(CUmemoryPool pool) noexcept;
  CUresult allocate_from(CUmemoryPool pool, const Call& call, Bytes bytes) noexcept;
  void forget_pool(CUmemoryPool pool) noexcept;

  /// Graphs count with what they need or with what the driver has reserved for them, whichever is
  /// more. Their memory is only taken at a launch, but is refused here, before any of it runs.
  CUresult instantiate(const Call& call, const CUgraphExec* made, GraphNeed need) noexcept;
  void forget_graph(CUgraphExec graph) noexcept;

  void forget_context(CUcontext context) noexcept;

  /// Returns how much more the process may allocate.
  [[nodiscard]] Bytes room() noexcept;

  /// Catches up with pools and graphs, whose memory the driver takes and returns by itself.
  void refresh() noexcept;

  /// Makes `refresh` leave the driver alone, because it is about to be torn down.
  void stop() noexcept { is_exiting_ = true; }
  void leave_to_parent() noexcept { quota_.leave_to_parent(); }

 private:
  struct Pool {
    CUmemoryPool handle;
    Bytes reserved;
  };
  struct Mapping {
    std::uint64_t block;
    std::size_t size;
  };

  [[nodiscard]] bool charge(Bytes bytes) noexcept;
  void release(std::uint64_t key) noexcept;
  void shed_excess() noexcept;
  [[nodiscard]] bool fits_in_use(const Pool& pool, Bytes bytes) noexcept;
  void trim() noexcept;
  void settle() noexcept;
  [[nodiscard]] Bytes graphs_need() noexcept;

  Mutex mutex_;
  Quota quota_;
  CUdevice device_;
  Table<Block> blocks_;
  Table<Mapping> mappings_;
  Table<Pool> pools_;
  Table<GraphNeed> graphs_;
  Bytes for_graphs_ = 0;     // What the graphs are charged.
  bool has_excess_ = false;  // Whether a pool has grown beyond what the quota allows.
  std::atomic<bool> is_exiting_ = false;
};

}  // namespace infill::proxy
