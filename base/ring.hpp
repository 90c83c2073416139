#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <utility>
#include <vector>

namespace infill {

/// A queue in a circular buffer. Unlike `std::deque`, it stops allocating once it has reached its
/// greatest length. Growing moves the elements, which invalidates references to them.
template <class T>
class Ring {
 public:
  [[nodiscard]] bool empty() const noexcept { return size_ == 0; }
  [[nodiscard]] std::size_t size() const noexcept { return size_; }

  [[nodiscard]] T& operator[](std::size_t i) noexcept { return slots_[slot(i)]; }
  [[nodiscard]] const T& operator[](std::size_t i) const noexcept { return slots_[slot(i)]; }
  [[nodiscard]] T& front() noexcept { return (*this)[0]; }
  [[nodiscard]] const T& front() const noexcept { return (*this)[0]; }
  [[nodiscard]] T& back() noexcept { return (*this)[size_ - 1]; }
  [[nodiscard]] const T& back() const noexcept { return (*this)[size_ - 1]; }

  T& push_back(T value) {
    if (size_ == slots_.size()) {
      std::ranges::rotate(slots_, slots_.begin() + std::exchange(head_, 0));
      // The capacity stays a power of two, so that `slot` can mask the index.
      slots_.resize(std::max<std::size_t>(4, 2 * size_));
    }
    return (*this)[size_++] = std::move(value);
  }

  T pop_front() noexcept {
    T value = std::exchange(front(), T{});
    head_ = static_cast<std::ptrdiff_t>(slot(1));
    --size_;
    return value;
  }

  /// Removes and returns element `i`, in time proportional to its distance from the nearer end.
  T remove(std::size_t i) noexcept {
    if (2 * i < size_) {
      for (; i > 0; --i) std::swap((*this)[i], (*this)[i - 1]);
      return pop_front();
    }
    for (; i + 1 < size_; ++i) std::swap((*this)[i], (*this)[i + 1]);
    return std::exchange((*this)[--size_], T{});
  }

  /// Frees unused slots if there are over 1024 slots and three quarters of them are empty.
  /// Shrinking moves the elements.
  void shrink() {
    if (slots_.size() <= 1024 || 4 * size_ > slots_.size()) return;
    std::vector<T> fewer(std::bit_ceil(2 * size_));
    for (std::size_t i = 0; i < size_; ++i) fewer[i] = std::move((*this)[i]);
    slots_ = std::move(fewer);
    head_ = 0;
  }

 private:
  [[nodiscard]] std::size_t slot(std::size_t i) const noexcept {
    return (static_cast<std::size_t>(head_) + i) & (slots_.size() - 1);
  }

  std::vector<T> slots_;
  std::ptrdiff_t head_ = 0;
  std::size_t size_ = 0;
};

}  // namespace infill
