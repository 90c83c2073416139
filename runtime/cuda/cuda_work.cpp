#include "runtime/cuda/cuda_work.hpp"

#include <algorithm>
#include <bit>

#include "runtime/pool.hpp"

namespace infill {

using namespace std::chrono_literals;

namespace {

void enqueue_copy(const void* to, const void* from, std::size_t bytes, CUstream stream) {
  if (bytes == 0 || to == from) return;
  INFILL_CU(cuMemcpyAsync, std::bit_cast<CUdeviceptr>(to), std::bit_cast<CUdeviceptr>(from), bytes,
            stream);
}

// The tenant's order keeps the next request out of the graph's own buffers until this one is done.
void launch_graph(const CudaWork& work, const Segment& segment, CUstream stream) {
  const auto& [inputs, outputs, owner] = work.plan->source().layout;
  if (segment.first == 0) {
    if (work.ready != nullptr)
      INFILL_CU(cuStreamWaitEvent, stream, work.ready, CU_EVENT_WAIT_DEFAULT);
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      enqueue_copy(inputs[i].address, work.inputs[i], inputs[i].bytes, stream);
    }
  }
  work.plan->launch(segment, stream);
  if (segment.first + segment.count < work.steps.size()) return;
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    enqueue_copy(work.outputs[i], outputs[i].address, outputs[i].bytes, stream);
  }
}

}  // namespace

CudaWork::Pointer CudaWork::make() { return Pointer(Pool<CudaWork>::take()); }

void CudaWork::Recycle::operator()(CudaWork* work) const noexcept {
  work->steps.clear();
  work->is_closure = false;
  work->kernels.clear();
  work->closure = nullptr;
  work->is_ours = false;
  work->owner.reset();
  work->plan.reset();
  work->knowledge.clear();
  work->ticket.reset();
  Pool<CudaWork>::give(work);
}

void CudaWork::add_step(std::shared_ptr<Knowledge> step) {
  steps.push_back(step->demand());
  knowledge.push_back(std::move(step));
}

void CudaWork::launch(const Segment& segment, CUstream stream, int sms, const GpuSpec& gpu) const {
  if (plan) return launch_graph(*this, segment, stream);
  for (std::size_t i = segment.first; i < segment.first + segment.count; ++i) {
    Geometry geometry = kernels[i].geometry();
    if (const auto& elastic = knowledge[i]->elastic) {
      const Footprint chosen = elastic_footprint(*elastic, segment.room, sms, gpu);
      geometry = {chosen.grid, chosen.block, chosen.shared_bytes - elastic->shared_per_block};
    }
    launch_kernel(kernels[i], geometry, stream);
  }
}

void CudaWork::revise() const {
  if (plan) return plan->describe(steps);
  for (std::size_t i = 0; i < steps.size(); ++i) steps[i] = knowledge[i]->demand();
}

Duration CudaWork::time_alone(Duration& took) const {
  const Demand whole = peak_demand(steps);
  return whole.known ? whole.duration : took;
}

// Steps that have no time yet share what the others leave over. If all have one, they share the
// difference in proportion to it.
void CudaWork::observe(std::size_t first, std::size_t count, Duration time, bool alone) const {
  constexpr Duration host_noise = 20us;  // The launch, and the delay in noticing the end.
  const auto segment = std::span(steps).subspan(first, count);
  const Duration expected = total_time(segment);
  const auto unknown = std::ranges::count(segment, false, &Demand::known);
  if (unknown == 0 && (std::chrono::abs(time - expected) < host_noise || expected == 0ns)) return;

  const auto& known = plan ? plan->nodes() : knowledge;
  for (std::size_t i = first; i < first + count; ++i) {
    if (unknown == 0) {
      const Micros part = steps[i].duration * (Micros(time) / expected);
      known[i]->observe(std::chrono::round<Duration>(part), alone);
    } else if (!steps[i].known) {
      known[i]->observe(std::max<Duration>(1us, (time - expected) / unknown), alone);
    }
  }
}

}  // namespace infill
