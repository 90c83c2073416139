#include "runtime/graph/plan.hpp"

#include <algorithm>

#include "runtime/graph/rebuild.hpp"

namespace infill {

GraphPlan::GraphPlan(std::shared_ptr<const GraphSource> source, Nodes nodes,
                     const CutOptions& cut_options, std::optional<UncutTime> uncut)
    : source_(std::move(source)),
      cut_(std::move(nodes), source_->content.order, cut_options),
      uncut_(uncut),
      piece_length_(cut_options.length) {
  if (uncut && uncut->alone) *time_alone_ = TimeAlone::from_warm_up(uncut->queued);
  std::vector<OwnedGraphExec> executables(1);
  if (const std::optional<OwnedGraph>& clone = source_->clone; clone && cut_.sizes().size() > 1) {
    const std::scoped_lock lock(source_->clone_mutex);
    executables = instantiate_pieces(clone->get(), source_->content.nodes, cut_.sizes());
  }
  for (std::size_t i = 0; i < cut_.sizes().size(); ++i)
    pieces_.push_back({std::move(executables[i])});
}

GraphPlan::~GraphPlan() {
  const ContextScope scope(source_->heap->context(), std::nothrow);
  pieces_.clear();
  green_.reset();
}

std::shared_ptr<GraphPlan> GraphPlan::cut_again(const CutOptions& cut_options) const {
  auto plan = std::make_shared<GraphPlan>(source_, cut_.nodes(), cut_options, uncut_);
  plan->time_alone_ = time_alone_;
  return plan;
}

void GraphPlan::add_lane(std::shared_ptr<const GreenContext> green, CUstream stream,
                         const GpuSpec& gpu) {
  // Without a clone, the nodes' arguments were freed with the caller's graph.
  if (!source_->clone) return;
  green_ = std::move(green);
  const OwnedStream whole = make_stream();
  const std::scoped_lock lock(source_->clone_mutex);
  for (std::size_t i = 0; i < pieces_.size(); ++i) {
    const auto nodes =
        std::span(source_->content.nodes).subspan(cut_.first_node(i), cut_.sizes()[i]);
    const auto fits = [&](const GraphNode& node) {
      return clusters_fit_lane(node.function, node.geometry, node.cluster_blocks, whole.get(),
                               stream);
    };
    if (cut_.estimates()[i]->shape().min_sms > green_->sms() || !std::ranges::all_of(nodes, fits))
      continue;
    Piece& piece = pieces_[i];
    piece.narrow = rebuild_on(stream, source_->content, cut_.first_node(i), cut_.sizes()[i], gpu);
    INFILL_CU(cuGraphUpload, piece.narrow.get(), stream);
  }
}

bool GraphPlan::has_lane() const noexcept {
  return std::ranges::any_of(pieces_,
                             [](const Piece& piece) { return piece.narrow.get() != nullptr; });
}

void GraphPlan::upload(CUstream stream) const {
  for (const Piece& piece : pieces_) {
    if (piece.own.get() != nullptr) INFILL_CU(cuGraphUpload, piece.own.get(), stream);
  }
  INFILL_CU(cuStreamSynchronize, stream);
}

void GraphPlan::run_pieces(CUstream stream, CUstream lane) const {
  CUstream latest = stream;
  for (const Piece& piece : pieces_) {
    const bool narrow = lane != nullptr && piece.narrow.get() != nullptr;
    CUstream next = narrow ? lane : stream;
    if (next != latest) INFILL_CU(cuStreamSynchronize, std::exchange(latest, next));
    INFILL_CU(cuGraphLaunch, narrow ? piece.narrow.get() : executable(piece), next);
  }
  INFILL_CU(cuStreamSynchronize, latest);
}

std::vector<Duration> GraphPlan::time_pieces(CUstream stream, CUstream lane,
                                             const std::function<void()>& prepare) const {
  std::vector<Duration> times(pieces_.size(), Duration::max());
  INFILL_CU(cuStreamSynchronize, stream);
  for (int run = 0; run < 2; ++run) {
    if (prepare) prepare();
    for (std::size_t i = 0; i < pieces_.size(); ++i) {
      const bool narrow = lane != nullptr && pieces_[i].narrow.get() != nullptr;
      const std::chrono::steady_clock::time_point start = std::chrono::steady_clock::now();
      INFILL_CU(cuGraphLaunch, narrow ? pieces_[i].narrow.get() : executable(pieces_[i]),
                narrow ? lane : stream);
      INFILL_CU(cuStreamSynchronize, narrow ? lane : stream);
      times[i] = std::min<Duration>(times[i], std::chrono::steady_clock::now() - start);
    }
  }
  return times;
}

void GraphPlan::describe(std::vector<Demand>& steps) const {
  cut_.describe(steps);
  for (std::size_t i = 0; i < steps.size(); ++i) {
    if (pieces_[i].narrow.get() == nullptr) steps[i].min_sms = Demand::whole_device;
  }
}

void GraphPlan::launch(const Segment& segment, CUstream stream) const {
  if (segment.is_uncut()) return INFILL_CU(cuGraphLaunch, source_->whole.get(), stream);
  for (const Piece& piece : std::span(pieces_).subspan(segment.first, segment.count)) {
    INFILL_CU(cuGraphLaunch, segment.narrow ? piece.narrow.get() : executable(piece), stream);
  }
}

CUgraphExec GraphPlan::executable(const Piece& piece) const noexcept {
  return piece.own.get() != nullptr ? piece.own.get() : source_->whole.get();
}

}  // namespace infill
