#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "model/chip/sm_array.hpp"
#include "model/chip/sm_load.hpp"

namespace infill {

/// The SMs and their work distributor, in virtual time.
///
/// Released kernels wait in order of priority and then of release, in one line for each context.
/// Only the first of a line places blocks, and a running block is never evicted. Kernels that run
/// together slow down by the pipes of the SMs that they share, and by DRAM and L2.
class Chip {
 public:
  struct Kernel {
    const BlockTiming* timing = nullptr;  ///< It must outlive the kernel.
    Duration alone{};                     ///< On the whole device.
    int priority = 0;
    std::size_t tag = 0;      ///< Comes back when it ends.
    std::size_t context = 0;  ///< 0 is the primary one, with every SM.
    SmSpan lane{};            ///< Of any other.
  };

  /// Every slowdown counts `interference` times.
  explicit Chip(const GpuSpec& gpu, double interference = 1)
      : sms_(gpu), whole_{0, gpu.sms}, interference_(interference), load_(gpu.sms) {}

  void release(Kernel kernel);

  /// Runs until a kernel ends or until `limit`, and returns that time. Appends the tags of the
  /// kernels that ended.
  Duration run_until(Duration limit, std::vector<std::size_t>& ended);

 private:
  // Blocks of one kernel that were placed together, and so end together.
  struct BlockGroup {
    PerSm<int> blocks;
    std::int64_t count = 0;
    double ends_at = 0;  // In its grid's progress.
  };

  struct Grid : Kernel {
    std::int64_t unplaced = 0;
    std::int64_t placed = 0;  // On SMs now.
    PerSm<int> resident;
    std::vector<BlockGroup> groups;  // Oldest first.
    bool reuses_slots = false;       // No other kernel can get at the room that its blocks leave.
    double progress = 0;             // Grows by 1 in the life of a block.
    double uncontended_time = 0;  // That life by itself, in units of `alone`; 0 when out of date.
    double on_fullest_sm = 0;     // Its blocks on the SM that has most.
    double slowdown = 1;
    double block_time = 0;  // That life as things stand, in nanoseconds as all times here.

    [[nodiscard]] double time_to_event() const noexcept;
  };

  // Most kernels have the chip to themselves. Their blocks are placed only if another comes.
  struct LoneKernel {
    Kernel kernel;
    double since = 0;
    double until = 0;
  };

  void admit(const Kernel& kernel);
  bool advance(double limit);
  bool retire_blocks(Grid& grid);
  void place_waiting();
  void place(Grid& grid);
  void update_speeds();
  void share_pipe(std::size_t pipe);
  void share_memory(std::size_t memory);

  SmArray sms_;
  SmSpan whole_;
  double interference_;
  std::optional<LoneKernel> lone_;
  std::vector<Grid*> waiting_;  // With blocks to place, the next first.
  std::vector<Grid*> running_;  // With blocks on SMs, or between two waves.
  std::vector<std::size_t> ended_;
  double now_ = 0;
  bool needs_placement_ = false;  // Since blocks were last placed.

  // Kept for reuse, and scratch space.
  std::deque<Grid> grids_;
  std::vector<Grid*> spare_grids_;
  std::vector<PerSm<int>> spare_arrays_;
  std::vector<const Grid*> queue_heads_;
  std::vector<double> uses_;
  PerSm<int> scratch_;
  SmLoad load_;
};

}  // namespace infill
