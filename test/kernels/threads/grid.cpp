#include "test/kernels/threads/grid.hpp"

#include <barrier>
#include <deque>
#include <thread>
#include <vector>

namespace {

thread_local std::barrier<>* block_barrier = nullptr;
thread_local std::optional<int> barriers_before_missing;

}  // namespace

// ThreadSanitizer calls this function for its options. One report is enough, and a racy kernel
// would give hundreds.
extern "C" const char* __tsan_default_options() { return "halt_on_error=1"; }

void __syncthreads() {
  if (barriers_before_missing && (*barriers_before_missing)-- == 0) return;
  block_barrier->arrive_and_wait();
}

void infill::test::launch(const Grid& grid, const std::function<void()>& kernel) {
  gridDim = {grid.blocks};
  blockDim = {grid.threads};
  std::deque<std::barrier<>> within_block;
  while (within_block.size() < grid.blocks) within_block.emplace_back(grid.threads);
  std::barrier<> between_blocks(grid.threads);

  const auto run_blocks = [&](unsigned thread) {
    threadIdx = {thread};
    for (blockIdx.x = 0; blockIdx.x < grid.blocks; ++blockIdx.x) {
      if (blockIdx.x > 0) between_blocks.arrive_and_wait();
      block_barrier = &within_block[blockIdx.x];
      barriers_before_missing = grid.missing_barrier;
      kernel();
      // A barrier on a GPU does not wait for threads that have returned, so this one must not.
      block_barrier->arrive_and_drop();
    }
  };
  std::vector<std::jthread> threads;
  threads.reserve(grid.threads);
  for (unsigned i = 0; i < grid.threads; ++i) threads.emplace_back(run_blocks, i);
}
