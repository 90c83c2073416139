#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <utility>

#include <infill/error.hpp>
#include <infill/kernel_launch.hpp>
#include <infill/units.hpp>

namespace infill {

class TenantHeap;

/// In the bytes that were asked for.
struct MemoryUsage {
  Bytes used = 0;
  Bytes peak = 0;
  Bytes guaranteed = 0;
  std::optional<Bytes> limit{};
  std::int64_t refused = 0;  ///< Allocations.
};

/// Device memory that is charged to one tenant. Copies share the account, any thread may use them,
/// and they may outlive the tenant and its scheduler. Whatever is left is freed with the last.
///
/// No call waits for another tenant's work.
class Memory {
 public:
  /// Returns memory, aligned to 256 bytes, for work put on `stream` from now on. Without a stream
  /// it can be used anywhere at once. 0 bytes give null.
  ///
  /// Under capture it adds no node to the graph, and stays allocated for as long as that graph or
  /// anything made from it exists.
  /// @throws QuotaError, or CudaError when the driver has no memory left.
  [[nodiscard]] void* allocate(std::size_t bytes, Stream stream = nullptr) const;

  /// Frees it after the work that is on `stream` now. Without a stream, all work that uses it must
  /// have ended. Null is ignored.
  /// @throws InputError when it is not one of this tenant's allocations.
  void deallocate(void* address, Stream stream = nullptr) const;

  /// Charges the tenant for memory that was allocated elsewhere, such as a model's weights, until
  /// the result is dropped.
  /// @throws QuotaError
  [[nodiscard]] std::shared_ptr<const void> reserve(Bytes bytes) const;

  [[nodiscard]] MemoryUsage usage() const;

  friend bool operator==(const Memory&, const Memory&) = default;

 private:
  friend class Tenant;
  explicit Memory(std::shared_ptr<TenantHeap> heap) : heap_(std::move(heap)) {}

  std::shared_ptr<TenantHeap> heap_;
};

/// Owns one allocation, and frees it on the stream that it was made on.
class DeviceBuffer {
 public:
  /// A closure's stream lasts only until the closure returns. A buffer that is kept longer takes
  /// none.
  /// @throws as `Memory::allocate`
  DeviceBuffer(Memory memory, std::size_t bytes, Stream stream = nullptr)
      : memory_(std::move(memory)),
        stream_(stream),
        size_(bytes),
        data_(memory_.allocate(bytes, stream)) {}

  DeviceBuffer(DeviceBuffer&& other) noexcept
      : memory_(std::move(other.memory_)),
        stream_(other.stream_),
        size_(std::exchange(other.size_, 0)),
        data_(std::exchange(other.data_, nullptr)) {}

  DeviceBuffer& operator=(DeviceBuffer&& other) noexcept;
  ~DeviceBuffer();

  template <class T = void>
  [[nodiscard]] T* data() const noexcept {
    return static_cast<T*>(data_);
  }
  [[nodiscard]] std::size_t size() const noexcept { return size_; }

 private:
  Memory memory_;
  Stream stream_;
  std::size_t size_;
  void* data_;
};

/// For Thrust's temporary storage, which otherwise comes from `cudaMalloc` and stalls every tenant:
///
///     thrust::sort(thrust::cuda::par_nosync(ThrustAllocator{memory, stream}).on(stream), ...);
struct ThrustAllocator {
  using value_type = char;

  [[nodiscard]] char* allocate(std::size_t bytes) const {
    return static_cast<char*>(memory.allocate(bytes, stream));
  }
  void deallocate(char* address, std::size_t /*bytes*/) const {
    memory.deallocate(address, stream);
  }

  Memory memory;
  Stream stream;
};

}  // namespace infill
