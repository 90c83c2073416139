#pragma once

#include <infill/units.hpp>

namespace infill {

/// What the host and the front end of the GPU cost. docs/model.md gives the source of each default,
/// and a device file replaces them.
struct HostCosts {
  Duration launch_call{2500};       ///< Of the calling thread, for a kernel, a graph or a wait.
  Duration launch_latency{5000};    ///< From the call until an idle device starts.
  Duration stream_gap{1000};        ///< Between two launches that are queued on a stream.
  Duration lane_gap{5000};          ///< The same, where the second is on another lane.
  Duration graph_gap{60};           ///< Between two nodes of a graph.
  Duration graph_period{1300};      ///< The least time from one node's start to the next's.
  Duration worker_handoff{5000};    ///< Until a tenant's worker starts a closure.
  Duration completion_delay{2000};  ///< Until the polling dispatcher sees an end.
  Duration time_slice{2'000'000};   ///< Of a process, without MPS.
  Duration process_switch{145'000};
};

/// What a prediction runs under. The middle two are for asking what a wrong profile would cost.
struct Conditions {
  HostCosts costs{};
  /// True times, and their growth on fewer SMs, are this much above those that the packer is given.
  double profile_error = 0;
  double interference = 1;       ///< Every slowdown between kernels counts this many times.
  bool has_one_launcher = true;  ///< Otherwise each tenant is a process, and makes its own calls.
};

}  // namespace infill
