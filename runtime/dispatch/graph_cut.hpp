#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "runtime/dispatch/work_estimate.hpp"

// This file decides where a graph is cut into pieces. It serves both captured requests on a card
// and recorded requests on the model.

namespace infill {

struct Edge {
  std::size_t from = 0;
  std::size_t to = 0;
};

/// Holds a graph's nodes in topological order, with the lowest index first where there is a choice.
struct GraphOrder {
  std::vector<std::size_t> nodes;
  /// Says for each position in `nodes` whether all work passes through one edge from that node to
  /// the next. A cut there loses no parallelism and no dependency.
  std::vector<bool> can_cut_after;
};

/// Sorts a graph's nodes, and finds where it can be cut. The graph must have no cycle.
[[nodiscard]] GraphOrder order_graph(std::size_t nodes, std::span<const Edge> edges);

struct CutOptions {
  Duration length = Duration::max();
  /// The number of SMs in the tenant's narrow lane, or 0 if it has no such lane.
  int lane_sms = 0;

  friend auto operator<=>(const CutOptions&, const CutOptions&) = default;
};

/// `Pieces` is a graph that has been cut. Each piece is one step of a request, whose demand is
/// worked out here, once. Each piece is as long as fits in `CutOptions::length` or, if nothing
/// fits, as short as the graph allows. Where a cut is possible, nodes that may run on the narrow
/// lane are kept apart from nodes that may not.
class Pieces {
 public:
  using Estimates = std::vector<std::shared_ptr<WorkEstimate>>;

  /// Cuts by the times that `nodes` have now. They must be in the order of `order.nodes`.
  Pieces(Estimates nodes, const GraphOrder& order, const CutOptions& cut_options);
  Pieces(const Pieces&) = delete;  // The pieces' demands point into this object.
  Pieces& operator=(const Pieces&) = delete;
  ~Pieces() = default;

  /// Returns the number of nodes in each piece.
  [[nodiscard]] const std::vector<std::size_t>& sizes() const noexcept { return sizes_; }

  /// Returns the index of the piece's first node. One past the last piece gives the node count.
  [[nodiscard]] std::size_t first_node(std::size_t piece) const { return firsts_[piece]; }

  /// Returns the estimate for each piece, which runs correct.
  [[nodiscard]] const Estimates& estimates() const noexcept { return estimates_; }

  /// Fills `steps` with the present demand of each piece.
  void describe(std::vector<Demand>& steps) const;

  /// Returns an estimate for each node, with what runs have shown of its piece's time.
  [[nodiscard]] Estimates nodes() const;

  /// Returns the demands of the smallest pieces into which the graph could be cut, leaving out
  /// those that have no time yet. `order` is the one that the constructor was given.
  [[nodiscard]] std::vector<Demand> smallest(const GraphOrder& order) const;

  /// Returns the share of the time that the packer can hold back finely enough. That excludes every
  /// piece that has several nodes and is longer than `longest_controlled`.
  [[nodiscard]] double controlled_share() const noexcept;

 private:
  Estimates nodes_;
  std::vector<Demand> node_demands_;  // As they were at the cut.
  std::vector<std::size_t> sizes_;
  std::vector<std::size_t> firsts_{0};
  Estimates estimates_;
};

}  // namespace infill
