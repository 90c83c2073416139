#pragma once

#include "kernels/probes/probes.hpp"

// These helpers time work, alone or beside other work. All times are on the host's clock, as a
// tenant would see them.

namespace infill::probes {

/// A `StreamWork` is a stream with a function that enqueues one request on it.
struct StreamWork {
  CUstream stream = nullptr;
  std::function<void()> enqueue;
};

[[nodiscard]] inline double us(Duration time) { return Micros(time).count(); }

inline void wait_for(CUstream stream) { INFILL_CU(cuStreamSynchronize, stream); }

inline void launch_graph(const OwnedGraphExec& graph, CUstream stream) {
  INFILL_CU(cuGraphLaunch, graph.get(), stream);
}

[[nodiscard]] inline StreamWork work_of(const KernelLaunch& kernel, CUstream stream) {
  return {stream, [kernel, stream] { launch_kernel(kernel, stream); }};
}

/// Returns a graph of `count` launches of the kernel, one after another.
[[nodiscard]] OwnedGraphExec capture_repeated(CUstream stream, const KernelLaunch& kernel,
                                              int count);

/// Times requests one at a time, from the launch until a poll sees the end. Returns their number,
/// and their mean, median and longest time.
[[nodiscard]] Json time_round_trips(const StreamWork& work);

/// Runs `time_round_trips` while another thread keeps the neighbour's stream busy. The result also
/// has the neighbour's mean time for a request. The two streams must not belong to the same green
/// context.
[[nodiscard]] Json time_beside(const ProbeContext& context, const StreamWork& work,
                               const StreamWork& neighbour);

}  // namespace infill::probes
