#include "runtime/warm_up/lane_trial.hpp"

namespace infill {

std::string try_lane(const GraphPlan& plan, CUstream lane, const RegionCopy& start) {
  const OwnedStream whole = make_stream();
  const auto outputs_with = [&](CUstream narrow) {
    start.restore(whole.get());
    plan.run_pieces(whole.get(), narrow);
    return RegionCopy(plan.source().layout.outputs, whole.get());
  };
  try {
    INFILL_CU(cuStreamSynchronize, lane);
    const RegionCopy expected = outputs_with(nullptr);
    // The lane is checked by comparing outputs, which works only if two runs on the whole device
    // agree. They do not if the graph keeps state from one run to the next.
    if (outputs_with(nullptr) != expected) {
      return "its outputs differ from run to run, so those from the lane cannot be checked";
    }
    return outputs_with(lane) == expected ? "" : "it gave other outputs there";
  } catch (const CudaError&) {
    // The tenant's later requests do not wait for this stream, so drain it here.
    driver().cuStreamSynchronize(whole.get());
    throw;
  }
}

}  // namespace infill
