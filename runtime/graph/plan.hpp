#pragma once

#include <memory>
#include <vector>

#include "runtime/cuda/green.hpp"
#include "runtime/dispatch/device.hpp"
#include "runtime/dispatch/work_estimate.hpp"
#include "runtime/graph/source.hpp"

namespace infill {

/// The times of an uncut graph, from the host's clock.
struct UncutTime {
  Duration queued{};      ///< What it adds to a stream that is busy.
  Duration round_trip{};  ///< What a launch on an idle stream, and a wait for it, add to that.
  bool alone = false;     ///< No other tenant ran meanwhile.
};

/// One way of cutting a graph. A request keeps the plan that it was submitted with, which by then
/// no longer changes. Its members want the context current.
class GraphPlan {
 public:
  using Nodes = std::vector<std::shared_ptr<WorkEstimate>>;

  /// Cuts it by the times that `nodes` have now. `uncut` is from a warm-up.
  /// @throws CudaError
  GraphPlan(std::shared_ptr<const GraphSource> source, Nodes nodes, const CutOptions& cut_options,
            std::optional<UncutTime> uncut = {});
  GraphPlan(const GraphPlan&) = delete;
  GraphPlan& operator=(const GraphPlan&) = delete;
  ~GraphPlan();

  /// Rebuilds the pieces that are safe there for a green context, on one of its streams.
  /// @throws CudaError
  void add_lane(std::shared_ptr<const GreenContext> green, CUstream stream, const GpuSpec& gpu);

  /// Returns whether any piece has been rebuilt for a lane.
  [[nodiscard]] bool has_lane() const noexcept;

  /// Spares the first request the upload. It waits for `stream`.
  void upload(CUstream stream) const;

  /// Runs it piece by piece, and waits for that. With a `lane`, the rebuilt pieces run there.
  void run_pieces(CUstream stream, CUstream lane = nullptr) const;

  /// Runs it piece by piece a few times, waiting for each, and returns each piece's shortest time.
  [[nodiscard]] std::vector<Duration> time_pieces(CUstream stream) const;

  /// Brings a step for each node up to date.
  void describe(std::vector<Demand>& steps) const;

  /// The segment's pieces, or the uncut graph if that is what they come to.
  void launch(const Segment& segment, CUstream stream) const;

  [[nodiscard]] const GraphSource& source() const noexcept { return *source_; }
  [[nodiscard]] std::shared_ptr<const GraphSource> shared_source() const { return source_; }
  [[nodiscard]] const Nodes& nodes() const noexcept { return nodes_; }
  [[nodiscard]] const std::vector<std::size_t>& sizes() const noexcept { return sizes_; }
  [[nodiscard]] const std::optional<UncutTime>& uncut() const noexcept { return uncut_; }
  [[nodiscard]] Duration round_trip() const noexcept {
    return uncut_.value_or(UncutTime{}).round_trip;
  }

  /// The evidence for the uncut graph's time alone. Only the scheduler's lock guards it.
  [[nodiscard]] TimeAlone& time_alone() const noexcept { return time_alone_; }

 private:
  struct Piece {
    std::size_t first = 0;
    std::size_t count = 0;
    OwnedGraphExec own{};  // None if it is the whole graph.
    OwnedGraphExec narrow{};
  };

  [[nodiscard]] CUgraphExec executable(const Piece& piece) const noexcept;
  [[nodiscard]] std::span<const Piece> pieces_of(const Segment& segment) const noexcept;

  std::shared_ptr<const GraphSource> source_;
  Nodes nodes_;
  std::vector<std::size_t> sizes_;
  std::shared_ptr<const GreenContext> green_;
  std::vector<Piece> pieces_;
  std::optional<UncutTime> uncut_;
  mutable TimeAlone time_alone_;
};

}  // namespace infill
