#include "runtime/dispatch/graph_cut.hpp"

#include <algorithm>
#include <queue>
#include <utility>

#include "profiler/profile/control.hpp"

namespace infill {
namespace {

// The time assumed for a node that is in no profile and has not been timed. Most nodes are shorter,
// so pieces err towards being too short.
constexpr Duration assumed_node_time = std::chrono::microseconds(10);

// Returns the number of nodes in each piece.
std::vector<std::size_t> piece_sizes(std::span<const Demand> nodes, const GraphOrder& order,
                                     const CutOptions& cut_options) {
  std::vector<std::size_t> sizes;
  Duration piece{};
  bool piece_narrows = false;
  Duration run{};  // The time of the nodes since the last place where a cut is possible.
  for (std::size_t first = 0, end = 1; end <= nodes.size(); ++end) {
    run += nodes[end - 1].duration;
    if (end < nodes.size() && !order.can_cut_after[end - 1]) continue;
    const bool narrows = may_narrow(nodes.subspan(first, end - first), cut_options.lane_sms);
    if (std::exchange(piece_narrows, narrows) != narrows || first == 0 ||
        run > cut_options.length - piece) {
      sizes.push_back(0);
      piece = {};
    }
    sizes.back() += end - std::exchange(first, end);
    piece += std::exchange(run, {});
  }
  return sizes;
}

}  // namespace

// This is Kahn's topological sort. All work passes through one edge exactly when only one of the
// nodes so far has no successor among them (a loose end), and its successor is the only ready node.
GraphOrder order_graph(std::size_t nodes, std::span<const Edge> edges) {
  std::vector<std::vector<std::size_t>> before(nodes);
  std::vector<std::vector<std::size_t>> after(nodes);
  std::vector<std::size_t> waits(nodes);
  for (const auto& [from, to] : edges) {
    before[to].push_back(from);
    after[from].push_back(to);
    ++waits[to];
  }
  std::priority_queue<std::size_t, std::vector<std::size_t>, std::greater<>> ready;
  for (std::size_t node = 0; node < nodes; ++node) {
    if (waits[node] == 0) ready.push(node);
  }

  GraphOrder order;
  std::vector<bool> is_followed(nodes);
  std::size_t loose_ends = 0;
  while (!ready.empty()) {
    const std::size_t node = ready.top();
    ready.pop();
    ++loose_ends;
    for (const std::size_t earlier : before[node]) {
      if (!is_followed[earlier]) --loose_ends;
      is_followed[earlier] = true;
    }
    const bool was_the_only_one = ready.empty();
    for (const std::size_t later : after[node]) {
      if (--waits[later] == 0) ready.push(later);
    }
    order.nodes.push_back(node);
    order.can_cut_after.push_back(was_the_only_one && loose_ends == 1 && ready.size() == 1);
  }
  return order;
}

Pieces::Pieces(Estimates nodes, const GraphOrder& order, const CutOptions& cut_options)
    : nodes_(std::move(nodes)) {
  node_demands_.reserve(nodes_.size());
  for (const auto& node : nodes_) {
    const Demand expected = node->demand();
    Demand& demand = node_demands_.emplace_back(node->shape());
    demand.known = expected.known;
    demand.duration = expected.known ? expected.duration : assumed_node_time;
  }
  sizes_ = piece_sizes(node_demands_, order, cut_options);
  for (const std::size_t size : sizes_) {
    const std::size_t first = firsts_.back();
    Demand shape = mean_demand(std::span(node_demands_).subspan(first, size));
    shape.in_graph = true;
    shape.first_node = &node_demands_[first];
    shape.node_count = size > 1 ? size : 0;
    estimates_.push_back(WorkEstimate::sum_of(std::span(nodes_).subspan(first, size), shape));
    firsts_.push_back(first + size);
  }
}

void Pieces::describe(std::vector<Demand>& steps) const {
  steps.resize(estimates_.size());
  for (std::size_t i = 0; i < steps.size(); ++i) steps[i] = estimates_[i]->demand();
}

Pieces::Estimates Pieces::nodes() const {
  Estimates nodes = nodes_;
  for (std::size_t piece = 0; piece < estimates_.size(); ++piece) {
    const Demand present = estimates_[piece]->demand();
    const Demand& at_cut = estimates_[piece]->shape();
    if (!present.known || (at_cut.known && present.duration == at_cut.duration)) continue;
    const double scale = present.duration / Micros(std::max(at_cut.duration, Duration(1)));
    for (std::size_t i = firsts_[piece]; i < firsts_[piece + 1]; ++i) {
      nodes[i] = std::make_shared<WorkEstimate>(nodes_[i]->shape());
      nodes[i]->assume(std::chrono::round<Duration>(node_demands_[i].duration * scale));
    }
  }
  return nodes;
}

std::vector<Demand> Pieces::smallest(const GraphOrder& order) const {
  std::vector<Demand> work = known_work(Pieces(nodes(), order, {.length = {}}).estimates());
  for (Demand& piece : work) piece.node_count = 0;  // Their nodes are gone with the other cut.
  return work;
}

double Pieces::controlled_share() const noexcept {
  Duration all{};
  Duration controlled{};
  for (std::size_t piece = 0; piece < estimates_.size(); ++piece) {
    const Duration time = estimates_[piece]->time().value_or(Duration{});
    all += time;
    if (sizes_[piece] == 1 || time <= longest_controlled) controlled += time;
  }
  return all == controlled ? 1 : controlled / Micros(all);
}

}  // namespace infill
