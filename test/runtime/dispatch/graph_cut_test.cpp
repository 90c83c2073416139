#include "runtime/dispatch/graph_cut.hpp"

#include <gmock/gmock.h>

#include "model/model_device.hpp"
#include "runtime/dispatch/dispatcher.hpp"
#include "test/support/modelled.hpp"
#include "test/support/workloads.hpp"

namespace infill::test {
namespace {

using testing::ElementsAre;

std::vector<std::size_t> pieces_of(const std::vector<int>& micros, const std::vector<Edge>& edges,
                                   Duration length = 60us) {
  Pieces::Estimates nodes;
  for (const int time : micros)
    nodes.emplace_back(std::make_shared<WorkEstimate>(idle_demand({})))->assume(time * 1us);
  return Pieces(nodes, order_graph(nodes.size(), edges), {length}).sizes();
}

TEST(GraphCut, PacksAChainIntoPiecesOfTheLength) {
  const std::vector<Edge> chain = {{0, 1}, {1, 2}, {2, 3}, {3, 4}, {4, 5}};
  EXPECT_THAT(pieces_of({20, 20, 20, 20, 500, 1}, chain), ElementsAre(3, 1, 1, 1));
  EXPECT_THAT(pieces_of({20, 20, 20, 20, 500, 1}, chain, Duration::max()), ElementsAre(6));
}

TEST(GraphCut, CutsOnlyWhereAllWorkPassesThroughOneEdge) {
  const std::vector<int> times(6, 100);
  // This graph forks and joins: 0 -> 1 -> {2, 3} -> 4 -> 5.
  EXPECT_THAT(pieces_of(times, {{0, 1}, {1, 2}, {1, 3}, {2, 4}, {3, 4}, {4, 5}}),
              ElementsAre(1, 4, 1));
  // These graphs have two parallel chains, a branch that never joins, and a redundant edge.
  EXPECT_THAT(pieces_of(times, {{0, 1}, {1, 2}, {3, 4}, {4, 5}}), ElementsAre(6));
  EXPECT_THAT(pieces_of(times, {{0, 1}, {1, 2}, {1, 3}, {3, 4}, {4, 5}}), ElementsAre(1, 5));
  EXPECT_THAT(pieces_of({100, 100, 100}, {{0, 1}, {1, 2}, {0, 2}}), ElementsAre(1, 1, 1));
}

TEST(GraphCut, APieceIsOneStepAndPassesWhatItLearnsOnToItsNodes) {
  Pieces::Estimates nodes;
  for (const Duration time : {10us, 30us, 50us})
    nodes.emplace_back(std::make_shared<WorkEstimate>(idle_demand({})))->assume(time);
  const Pieces pieces(nodes, order_graph(3, std::vector<Edge>{{0, 1}, {1, 2}}), {60us});
  std::vector<Demand> steps;
  pieces.describe(steps);
  ASSERT_EQ(steps.size(), 2);
  EXPECT_EQ(steps[0].duration, 40us);
  EXPECT_EQ(steps[0].nodes().size(), 2);

  pieces.estimates()[0]->observe(72us, true);  // This moves the estimate an eighth of the way.
  EXPECT_EQ(pieces.nodes()[0]->time(), 11us);
  EXPECT_EQ(pieces.nodes()[1]->time(), 33us);
  EXPECT_EQ(pieces.nodes()[2]->time(), 50us);
}

TEST(GraphCut, OrdersNodesByTheirEdges) {
  EXPECT_THAT(order_graph(3, std::vector<Edge>{{2, 0}, {0, 1}}).nodes, ElementsAre(2, 0, 1));
}

// Runs one recorded request of batch work on the model. Returns its number of segments and its
// time.
std::pair<std::int64_t, Duration> replay(const Profile& profile, bool beside_a_target) {
  ModelDevice device(h100(), exact);
  Dispatcher dispatcher(device, make_policy("infill"));
  const Modelled batch(profile, LaunchMode::graph, {60us});
  dispatcher.submit(dispatcher.add_tenant({}), batch.work);
  if (beside_a_target) dispatcher.add_tenant({.target = 720us});
  Dispatcher::Completions ended;
  while (ended.empty()) {
    dispatcher.dispatch();
    device.run_until(std::min<Duration>(dispatcher.retry_at(), 1s));
    dispatcher.collect(ended);
  }
  return {dispatcher.tally(0).segments, ended[0].finished};
}

TEST(GraphCut, TheModelCutsARecordedRequestAndPaysForIt) {
  const Profile chain = profile_of(shape(500, 128), 25us, 40);
  const auto [uncut_segments, uncut_time] = replay(chain, false);
  const auto [segments, time] = replay(chain, true);
  EXPECT_EQ(uncut_segments, 1);
  EXPECT_EQ(segments, 20);
  EXPECT_EQ(time - uncut_time, 19 * (HostCosts().stream_gap - HostCosts().graph_gap));
  // Kernels that overlapped in the recording count as parallel branches, so they are not cut.
  EXPECT_EQ(replay(profile_of(shape(500, 128), 25us, 40, -1us), true).first, 1);
}

}  // namespace
}  // namespace infill::test
