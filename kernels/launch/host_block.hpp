#pragma once

#include <array>
#include <cmath>
#include <cstring>

#include <infill/item_range.hpp>

#include "kernels/launch/device_code.hpp"

namespace infill::kernels {

/// A `HostBlock` emulates `DeviceBlock` on the CPU. Between two barriers the threads run one after
/// another. `backwards` reverses their order, so that a missing barrier changes the result.
struct HostBlock {
  template <class T>
  struct Local {
    T& operator[](int thread) { return values.at(static_cast<std::size_t>(thread)); }
    std::array<T, block_threads> values{};
  };

  [[nodiscard]] int index() const noexcept { return block; }
  [[nodiscard]] int count() const noexcept { return blocks; }
  [[nodiscard]] int threads() const noexcept { return size; }
  [[nodiscard]] int first() const noexcept { return static_cast<int>(items.first); }
  [[nodiscard]] int end() const noexcept { return static_cast<int>(items.end); }

  template <class Visit>
  void each_thread(Visit visit) const {
    for (int thread = 0; thread < size; ++thread) visit(backwards ? size - 1 - thread : thread);
  }

  template <class Visit>
  void each_item(Visit visit) const {
    each_thread([&](int thread) {
      for (int i = first() + (block * size) + thread; i < end(); i += blocks * size) visit(i);
    });
  }

  template <class Visit>
  void own_item(Visit visit) const {
    each_thread([&](int thread) { visit((block * size) + thread); });
  }

  void wait() const noexcept {}
  static void add(unsigned& to, unsigned value) noexcept { to += value; }
  static float inverse_root(float x) noexcept { return 1 / std::sqrt(x); }

  ItemRange items;
  int block;
  int blocks;
  int size;
  bool backwards;
};

/// Runs a built-in kernel on the CPU, at any geometry. Shared memory starts
/// filled with 0xFF, so that reading it before writing shows in the result.
template <class Kernel>
void run_on_host(const Kernel& kernel, ItemRange items, int blocks, int threads,
                 bool backwards = false) {
  for (int i = 0; i < blocks; ++i) {
    typename Kernel::Shared shared;
    std::memset(&shared, 0xFF, sizeof shared);
    kernel.run(HostBlock{items, backwards ? blocks - 1 - i : i, blocks, threads, backwards},
               shared);
  }
}

}  // namespace infill::kernels
