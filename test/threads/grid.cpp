#include "test/threads/grid.hpp"

#include <barrier>
#include <thread>
#include <vector>

namespace {

thread_local std::barrier<>* block_barrier = nullptr;
thread_local std::optional<int> barriers_before_missing;

}  // namespace

// ThreadSanitizer calls this. One report is enough, and a racy kernel would give hundreds.
extern "C" const char* __tsan_default_options() { return "halt_on_error=1"; }

void __syncthreads() {
  if (barriers_before_missing && (*barriers_before_missing)-- == 0) return;
  block_barrier->arrive_and_wait();
}

void infill::test::launch(const Grid& grid, const std::function<void()>& kernel) {
  gridDim = {grid.blocks};
  blockDim = {grid.threads};
  for (blockIdx.x = 0; blockIdx.x < grid.blocks; ++blockIdx.x) {
    std::barrier<> barrier(grid.threads);
    std::vector<std::jthread> threads;
    threads.reserve(grid.threads);
    for (unsigned thread = 0; thread < grid.threads; ++thread) {
      threads.emplace_back([&, thread] {
        threadIdx = {thread};
        block_barrier = &barrier;
        barriers_before_missing = grid.missing_barrier;
        kernel();
        barrier.arrive_and_drop();  // As on a GPU, no barrier waits for a thread that has returned.
      });
    }
  }
}
