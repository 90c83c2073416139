#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "packer/demand.hpp"

// Where a graph is cut: for captured requests on a card, and for recorded ones on the model.

namespace infill {

struct Edge {
  std::size_t from = 0;
  std::size_t to = 0;
};

/// A graph's nodes in an order in which they could run, the lowest first where there is a choice.
struct GraphOrder {
  std::vector<std::size_t> nodes;
  /// For each place in that order: whether all work passes through one edge from it to the next. A
  /// cut there loses no parallelism and no dependency.
  std::vector<bool> can_cut_after;
};

/// The graph must have no cycle.
[[nodiscard]] GraphOrder order_graph(std::size_t nodes, std::span<const Edge> edges);

struct CutOptions {
  Duration length = Duration::max();
  int lane_sms = 0;  ///< Of the tenant's narrow lane, if it has one.

  friend auto operator<=>(const CutOptions&, const CutOptions&) = default;
};

/// Marks the steps, which are in that order, as a graph's, joined into pieces. Each piece is as
/// long as fits in the length, or else as short as it can be cut, and keeps what may run on the
/// lane apart from what may not. Returns how many steps each has.
std::vector<std::size_t> cut_graph(std::span<Demand> steps, const GraphOrder& order,
                                   const CutOptions& cut_options);

/// The time of the steps that the packer can hold back finely enough: all but pieces of several
/// steps that are longer than `longest_controlled`.
[[nodiscard]] Duration controlled_time(std::span<const Demand> steps) noexcept;

}  // namespace infill
