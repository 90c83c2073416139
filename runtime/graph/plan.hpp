#pragma once

#include <memory>
#include <vector>

#include "runtime/cuda/green.hpp"
#include "runtime/dispatch/device.hpp"
#include "runtime/dispatch/graph_cut.hpp"
#include "runtime/graph/source.hpp"

namespace infill {

/// Holds the times of an uncut graph, measured on the host's clock.
struct UncutTime {
  Duration queued{};      ///< The time that the graph adds to a stream that is already busy.
  Duration round_trip{};  ///< The extra time to launch on an idle stream and wait for the end.
  bool alone = false;     ///< Whether a measurement had the device to itself.
};

/// A `GraphPlan` is one way of cutting a graph into pieces. A request runs by one plan from start
/// to end, and a plan does not change once requests use it. The context must be current for the
/// members that call the driver.
class GraphPlan {
 public:
  using Nodes = Pieces::Estimates;

  /// Cuts the graph by the times that `nodes` have now. `uncut` comes from a warm-up.
  /// @throws CudaError
  GraphPlan(std::shared_ptr<const GraphSource> source, Nodes nodes, const CutOptions& cut_options,
            std::optional<UncutTime> uncut = {});
  GraphPlan(const GraphPlan&) = delete;
  GraphPlan& operator=(const GraphPlan&) = delete;
  ~GraphPlan();

  /// Returns another cut of the graph, which shares this one's estimates and time alone.
  /// @throws CudaError
  [[nodiscard]] std::shared_ptr<GraphPlan> cut_again(const CutOptions& cut_options) const;

  /// Returns whether the two plans are the same, or are related by `cut_again`.
  [[nodiscard]] bool is_cut_of(const GraphPlan& other) const noexcept {
    return time_alone_ == other.time_alone_;
  }

  /// Rebuilds for `green` the pieces that can safely run there. `stream` must belong to `green`.
  /// @throws CudaError
  void add_lane(std::shared_ptr<const GreenContext> green, CUstream stream, const GpuSpec& gpu);

  /// Returns the green context that `add_lane` was given, or null.
  [[nodiscard]] const GreenContext* green() const noexcept { return green_.get(); }

  /// Returns whether any piece has been rebuilt for a lane.
  [[nodiscard]] bool has_lane() const noexcept;

  /// Uploads the pieces, so that the first request need not, and waits for `stream`.
  void upload(CUstream stream) const;

  /// Runs the graph piece by piece, and waits for the end. Given a `lane`, the rebuilt pieces run
  /// there.
  void run_pieces(CUstream stream, CUstream lane = nullptr) const;

  /// Runs the graph twice, waiting for each piece, and returns each piece's shortest time. Given a
  /// `lane`, the rebuilt pieces run there. Any `prepare` is called before each run.
  [[nodiscard]] std::vector<Duration> time_pieces(CUstream stream, CUstream lane = nullptr,
                                                  const std::function<void()>& prepare = {}) const;

  /// Fills `steps` with the current demand of each piece.
  void describe(std::vector<Demand>& steps) const;

  /// Launches the segment's pieces, or the uncut graph if the segment is all of it on the whole
  /// device.
  void launch(const Segment& segment, CUstream stream) const;

  [[nodiscard]] const GraphSource& source() const noexcept { return *source_; }
  [[nodiscard]] std::shared_ptr<const GraphSource> shared_source() const { return source_; }
  [[nodiscard]] const Pieces& pieces() const noexcept { return cut_; }
  /// Returns the length that the pieces were cut for.
  [[nodiscard]] Duration piece_length() const noexcept { return piece_length_; }
  [[nodiscard]] const std::optional<UncutTime>& uncut() const noexcept { return uncut_; }
  [[nodiscard]] Duration round_trip() const noexcept {
    return uncut_.value_or(UncutTime{}).round_trip;
  }

  /// Returns the uncut graph's time alone. Hold the scheduler's lock to use it once requests use
  /// the plan.
  [[nodiscard]] TimeAlone& time_alone() const noexcept { return *time_alone_; }

 private:
  struct Piece {
    OwnedGraphExec own{};  // The piece for the whole device; null if the piece is the whole graph.
    OwnedGraphExec narrow{};
  };

  [[nodiscard]] CUgraphExec executable(const Piece& piece) const noexcept;

  std::shared_ptr<const GraphSource> source_;
  Pieces cut_;
  std::shared_ptr<const GreenContext> green_;
  std::vector<Piece> pieces_;
  std::optional<UncutTime> uncut_;
  Duration piece_length_;
  std::shared_ptr<TimeAlone> time_alone_ = std::make_shared<TimeAlone>();
};

}  // namespace infill
