#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include <infill/profile.hpp>

#include "model/chip/block_timing.hpp"
#include "profiler/cards/conditions.hpp"
#include "runtime/dispatch/device.hpp"
#include "runtime/dispatch/graph_cut.hpp"

namespace infill {

/// How a recorded request is launched again.
enum class LaunchMode : std::uint8_t {
  graph,     ///< Back to back, with one call for the whole or for each piece.
  kernels,   ///< Back to back, with one call for each kernel.
  recorded,  ///< By a closure that keeps the host's gaps.
};

/// A recorded request, ready for `ModelDevice`.
struct ModelWork final : Work {
  struct Operation {
    StepKind kind = StepKind::kernel;
    std::shared_ptr<const BlockTiming> timing{};     ///< For a kernel.
    std::shared_ptr<const KernelProfile> elastic{};  ///< If the packer chooses its geometry.
    Duration duration{};
    Micros needed{};       ///< Its part of N.
    Duration gap_after{};  ///< Before the next one of the same segment can start.
    Duration offset{};     ///< For a closure: when it is issued, from the first.
  };

  LaunchMode mode = LaunchMode::graph;
  std::vector<Operation> operations;
  /// What one more such request adds when they are launched directly, back to back.
  Duration time_alone{};
};

/// One for each of the profile's requests.
[[nodiscard]] std::vector<std::shared_ptr<const ModelWork>> model_work(
    const Profile& profile, LaunchMode mode, const CutOptions& cut_options = {},
    const Conditions& conditions = {});

}  // namespace infill
