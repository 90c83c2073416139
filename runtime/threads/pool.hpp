#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <memory>
#include <mutex>

#include "runtime/threads/fork.hpp"

namespace infill {

/// Holds the spare objects of one `Pool`. A forked child never takes the list's lock, which a
/// thread of the parent may have held.
class FreeList {
 public:
  using Destroy = void (*)(void*);

  /// Destroys, in every free list, as many spare objects as have gone unused since the previous
  /// call. Returns how many it destroyed.
  static std::size_t destroy_unused() noexcept {
    std::size_t destroyed = 0;
    for (FreeList* list = first_; list != nullptr; list = list->next_) destroyed += list->trim();
    return destroyed;
  }

  /// Removes and returns a spare object, or returns null if there is none.
  [[nodiscard]] void* take() noexcept {
    if (Fork::is_child()) return nullptr;
    const std::scoped_lock lock(mutex_);
    if (count_ == 0) return nullptr;
    fewest_ = std::min(fewest_, --count_);
    return spares_[count_];
  }

  /// Keeps `object` as a spare, for `destroy` to delete if it goes unused. Returns false, and keeps
  /// nothing, if the list is full.
  [[nodiscard]] bool keep(void* object, Destroy destroy) noexcept {
    if (Fork::is_child()) return false;
    const std::scoped_lock lock(mutex_);
    if (destroy_ == nullptr) {
      destroy_ = destroy;
      while (!first_.compare_exchange_weak(next_, this)) {
      }
    }
    if (count_ == spares_.size()) return false;
    spares_[count_++] = object;
    return true;
  }

 private:
  std::size_t trim() noexcept {
    std::size_t destroyed = 0;
    std::unique_lock lock(mutex_);
    for (; fewest_ > 0; ++destroyed) {
      --fewest_;
      void* const spare = spares_[--count_];
      lock.unlock();
      destroy_(spare);
      lock.lock();
    }
    fewest_ = count_;
    return destroyed;
  }

  // The head of a linked list of all free lists. Each joins it on first use.
  static inline std::atomic<FreeList*> first_ = nullptr;

  std::mutex mutex_;
  std::array<void*, 8192> spares_{};
  std::size_t count_ = 0;
  std::size_t fewest_ = 0;  // The lowest that `count_` has been since the last trim.
  Destroy destroy_ = nullptr;
  FreeList* next_ = nullptr;
};

/// Keeps used objects of one type for the whole process, so that a request in steady state
/// allocates nothing. Any thread may use it, at any time up to the exit.
template <class T>
class Pool {
 public:
  /// Returns a spare object in the state in which its last user left it, or else a new object.
  [[nodiscard]] static T* take() {
    void* const spare = free_list_.take();
    return spare != nullptr ? static_cast<T*>(spare) : new T;
  }

  /// Returns an object to the pool, or deletes it if the pool is full.
  static void give(T* object) noexcept {
    if (!free_list_.keep(object, [](void* spare) { delete static_cast<T*>(spare); })) delete object;
  }

 private:
  static_assert(std::is_trivially_destructible_v<FreeList>);
  static inline constinit FreeList free_list_;
};

/// An allocator of single objects from a `Pool`, for `std::allocate_shared`.
template <class T>
struct PoolAllocator {
  using value_type = T;

  PoolAllocator() = default;
  template <class Other>
  explicit PoolAllocator(const PoolAllocator<Other>& /*other*/) noexcept {}

  [[nodiscard]] T* allocate(std::size_t /*one*/) {
    return reinterpret_cast<T*>(Pool<Slot>::take());
  }
  void deallocate(T* object, std::size_t /*one*/) noexcept {
    Pool<Slot>::give(reinterpret_cast<Slot*>(object));
  }

  friend bool operator==(const PoolAllocator&, const PoolAllocator&) = default;

 private:
  struct Slot {
    alignas(T) std::array<std::byte, sizeof(T)> bytes;
  };
};

}  // namespace infill
