#pragma once

#include <infill/units.hpp>

namespace infill {

/// Holds the overheads of the host and of the GPU's front end. docs/model.md gives the source of
/// each default, and a device file replaces them.
struct HostCosts {
  /// The time that a thread spends in the call that issues a kernel, a graph or a wait.
  Duration launch_call{2500};
  /// The time from a launch call until an idle device starts the work.
  Duration launch_latency{5000};
  /// The gap between two launches that are queued on one stream.
  Duration stream_gap{1000};
  /// The gap between two queued launches when the second is on another lane.
  Duration lane_gap{5000};
  /// The gap between two nodes of a graph.
  Duration graph_gap{60};
  /// The least time from the start of one graph node to the start of the next.
  Duration graph_period{1300};
  /// The time until a tenant's worker thread starts a closure that it is given.
  Duration worker_handoff{5000};
  /// The time until the polling dispatcher sees that work has ended.
  Duration completion_delay{2000};
  /// The time for which one process keeps the GPU when processes share it without MPS.
  Duration time_slice{2'000'000};
  /// The time that the GPU takes to switch from one process to another.
  Duration process_switch{145'000};
};

/// Holds the assumptions of a prediction. Change `profile_error` or `interference` to find what a
/// wrong profile would cost.
struct Conditions {
  HostCosts costs{};
  /// The fraction by which true times, and their growth on fewer SMs, exceed those that the packer
  /// is given.
  double profile_error = 0;
  /// The factor on every slowdown that kernels cause each other.
  double interference = 1;
  /// Whether one thread launches for all tenants. If not, each tenant is a process that makes its
  /// own calls.
  bool has_one_launcher = true;
};

}  // namespace infill
