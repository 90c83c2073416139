#include "model/model_tenant.hpp"

#include "runtime/dispatch/request_demand.hpp"

namespace infill {

void ModelWork::reach_front() const {
  if (pieces == *latest_pieces) return;
  pieces = *latest_pieces;
  revise();
}

void ModelWork::revise() const {
  if (pieces) estimates = pieces->estimates();
  steps.resize(estimates.size());
  for (std::size_t i = 0; i < steps.size(); ++i) steps[i] = estimates[i]->demand();
}

std::size_t ModelWork::first_operation(std::size_t step) const {
  if (step == steps.size()) return request->operations.size();
  return pieces ? pieces->first_node(step) : step;
}

void ModelWork::observe(std::size_t first, std::size_t count, Duration time, bool alone) const {
  learn_from_segment(std::span(steps).subspan(first, count), estimates.subspan(first, count), time,
                     alone);
}

ModelTenant::ModelTenant(const Replay& replay, const CutOptions& cut_options,
                         const Conditions& conditions, bool is_capped)
    : replay_(replay),
      cut_options_(cut_options),
      profile_error_(conditions.profile_error),
      is_profiled_(conditions.is_profiled),
      is_capped_(is_capped),
      trust_(std::make_shared<ProfileTrust>(replay.profile().source, [](const std::string&) {})),
      kinds_(replay.requests().size()),
      kernels_(replay.profile().kernels.size()) {
  if (replay.mode() == LaunchMode::recorded)
    closures_ = from_profile(is_profiled_ ? typical_closure(replay.profile()) : Demand{});
}

ModelTenant::Kind& ModelTenant::kind_of(std::size_t request) {
  Kind& kind = kinds_.at(request);
  if (kind.estimates.empty() && !kind.pieces) kind = first_estimates(replay_.requests()[request]);
  return kind;
}

std::vector<Demand> ModelTenant::typical_work() {
  const Kind& kind = kind_of(0);
  return kind.pieces ? kind.pieces->smallest(replay_.requests()[0].order)
                     : known_work(kind.estimates);
}

const ModelWork& ModelTenant::describe(std::size_t request) {
  Kind& kind = kind_of(request);
  // The requests of a long queue share their steps, so that it takes little memory.
  constexpr std::size_t long_queue = 8;
  std::shared_ptr<const ModelWork> work = kind.latest.lock();
  if (!work || unfinished_.size() < long_queue) {
    auto fresh = std::make_shared<ModelWork>();
    fresh->is_closure = replay_.mode() == LaunchMode::recorded;
    fresh->replay = &replay_;
    fresh->request = &replay_.requests()[request];
    fresh->estimates = kind.estimates;
    fresh->pieces = kind.pieces;
    fresh->latest_pieces = &kind.pieces;
    if (!ranges_.empty()) split_kernels(*fresh);
    fresh->revise();
    kind.latest = work = std::move(fresh);
  }
  return *unfinished_.push_back(std::move(work));
}

void ModelTenant::cut_for_lane(int sms) {
  cut_options_.lane_sms = sms;
  for (std::size_t i = 0; i < kinds_.size(); ++i) {
    std::shared_ptr<const Pieces>& pieces = kinds_[i].pieces;
    if (pieces)
      pieces = std::make_shared<Pieces>(pieces->nodes(), replay_.requests()[i].order, cut_options_);
  }
}

ModelTenant::Kind ModelTenant::first_estimates(const Replay::Request& request) {
  Kind kind;
  if (replay_.mode() == LaunchMode::recorded) kind.estimates = {closures_};
  if (replay_.mode() == LaunchMode::kernels) {
    for (const Replay::Operation& operation : request.operations)
      kind.estimates.push_back(launch_estimate(operation));
  }
  if (replay_.mode() == LaunchMode::graph) {
    Estimates nodes;
    nodes.reserve(request.nodes.size());
    for (const Demand& node : request.nodes) nodes.push_back(node_estimate(node));
    kind.pieces = std::make_shared<Pieces>(std::move(nodes), request.order, cut_options_);
  }
  return kind;
}

std::shared_ptr<WorkEstimate> ModelTenant::node_estimate(Demand node) const {
  node = as_believed(node);
  if (!is_profiled_) {
    // Without a time there is no curve, so the runtime goes by the footprint alone.
    node.sm_load = node.spread;
    node.dram_load = 0;
    node.slowdown = Slowdown::of_spread(node.spread);
  }
  auto estimate = std::make_shared<WorkEstimate>(node);
  if (is_profiled_) estimate->assume(node.duration);
  return estimate;
}

std::shared_ptr<WorkEstimate> ModelTenant::launch_estimate(const Replay::Operation& operation) {
  if (operation.kind != StepKind::kernel) return from_profile(idle_demand(operation.duration));
  std::shared_ptr<WorkEstimate>& shared = kernels_[operation.kernel];
  if (shared) return shared;
  const GpuSpec& gpu = replay_.profile().gpu;
  const KernelProfile& kernel = replay_.profile().kernels[operation.kernel];
  const Demand shape = is_profiled_
                           ? kernel_demand(kernel, std::chrono::round<Duration>(kernel.mean()), gpu)
                           : kernel_demand(kernel.footprint, {}, gpu);
  if (!replay_.is_elastic(operation.kernel)) return shared = from_profile(shape);
  shared = from_profile(as_elastic(shape));
  const ElasticShape& elastic = shared->elastic.emplace(elastic_shape_of(kernel.footprint));
  shared->sizes = std::make_shared<Sizes>(sizes_of(elastic, is_profiled_ ? &kernel : nullptr, gpu));
  if (replay_.takes_ranges(operation.kernel))
    ranges_.try_emplace(operation.kernel, shared, is_profiled_ ? trust_ : nullptr, gpu);
  return shared;
}

// Replaces each kernel that the runtime would split by its ranges.
void ModelTenant::split_kernels(ModelWork& work) {
  std::vector<Replay::Operation>& operations = work.ranged_request.operations;
  for (std::size_t step = 0; const Replay::Operation& operation : work.request->operations) {
    const std::shared_ptr<WorkEstimate>& whole = work.estimates[step++];
    const auto found =
        operation.kind == StepKind::kernel ? ranges_.find(operation.kernel) : ranges_.end();
    if (found != ranges_.end()) found->second.revise(range_length_);
    if (found == ranges_.end() || found->second.count() == 1) {
      operations.push_back(operation);
      work.ranged_estimates.push_back(whole);
      continue;
    }
    const KernelRanges& ranges = found->second;
    const Footprint& natural = replay_.profile().kernels[operation.kernel].footprint;
    for (std::int64_t i = 0; i < ranges.count(); ++i) {
      const auto [first, end] = ranges.items(i);
      const std::int64_t blocks = (end - first) / natural.block.count();
      Replay::Operation& range = operations.emplace_back(operation);
      range.blocks = blocks;
      range.needed *= static_cast<double>(blocks) / static_cast<double>(natural.grid.count());
      work.ranged_estimates.push_back(ranges.estimate(i));
    }
  }
  work.request = &work.ranged_request;
  work.estimates = work.ranged_estimates;
}

std::shared_ptr<WorkEstimate> ModelTenant::from_profile(Demand shape) const {
  return is_profiled_ ? std::make_shared<WorkEstimate>(as_believed(shape), trust_)
                      : std::make_shared<WorkEstimate>(as_believed(shape));
}

// Returns the demand as the scheduler is told it, which is too low by the profile's error. Under an
// MPS cap a kernel sees only the cap's SMs, so it has no least number of them.
Demand ModelTenant::as_believed(Demand shape) const noexcept {
  shape.duration = std::chrono::round<Duration>(Micros(shape.duration) / (1 + profile_error_));
  shape.sm_load = std::min(1.0F, shape.sm_load / static_cast<float>(1 + profile_error_));
  for (float& slowdown : shape.slowdown.on_parts)
    slowdown = 1 + ((slowdown - 1) / static_cast<float>(1 + profile_error_));
  if (is_capped_) shape.min_sms = 0;
  return shape;
}

}  // namespace infill
