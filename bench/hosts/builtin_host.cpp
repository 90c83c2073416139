// This file is the host for built-in workloads: the child process that `Hosts` talks to. "Other
// frameworks" in docs/benchmarks.md gives the protocol.

#include <unistd.h>

#include <thread>

#include "bench/hosts/channel.hpp"
#include "bench/platform/platform.hpp"
#include "runtime/cuda/context.hpp"

namespace infill {
namespace {

using nlohmann::json;

// Serves one run, from the "opened" reply until the "close" message.
void serve_run(Channel& channel, Executor& executor, std::size_t tenants) {
  executor.start();
  const Duration origin = std::chrono::steady_clock::now().time_since_epoch() - executor.now();
  channel.send({{"opened", true}});
  for (std::vector<Executor::End> ended; true; ended.clear()) {
    const std::optional<json> message = channel.poll();
    if (message && message->contains("close")) break;
    if (message) executor.submit(message->at("submit"), 0);
    executor.advance(executor.now(), ended);
    for (const auto& [participant, started, finished] : ended) {
      channel.send({{"end", participant},
                    {"started_ns", (origin + started).count()},
                    {"finished_ns", (origin + finished).count()}});
    }
    if (!message) std::this_thread::yield();
  }
  executor.close();
  json held = json::array();
  for (std::size_t i = 0; i < tenants; ++i) held.push_back(executor.held(i).count());
  channel.send({{"held_ns", held}});
}

[[noreturn]] void serve(Channel& channel) {
  const json load = channel.receive();
  const int ordinal = load.at("gpu");
  Scenario scenario{
      .origin = "the host", .duration = std::chrono::seconds(1), .runs_on_card = true};
  for (const json& tenant : load.at("load")) {
    scenario.tenants.push_back({.name = tenant.at("name"), .workload = tenant.at("workload")});
  }
  for (const GreenLanes lanes : {GreenLanes::all, GreenLanes::off}) {
    if (load.at("lanes") == to_string(lanes)) scenario.lanes = lanes;
  }
  load_workloads(scenario, {.device = query_gpu(ordinal)});
  const std::unique_ptr<Platform> platform = make_card_platform(scenario, {ordinal});
  json alone;
  for (std::size_t i = 0; i < scenario.tenants.size(); ++i)
    alone.push_back(platform->time_alone(i, 0).count());
  channel.send({{"source", platform->source()}, {"alone_ns", alone}});

  while (true) {
    const json open = channel.receive();
    std::vector<Participant> participants;
    for (const json& tenant : open.at("tenants")) {
      Participant& who = participants.emplace_back() = {tenant.at("index")};
      if (!tenant.at("p99_ns").is_null())
        who.target = Duration(tenant.at("p99_ns").get<std::int64_t>());
      scenario.tenants.at(who.tenant).weight = tenant.at("weight");
    }
    serve_run(channel, *platform->open(open.at("open").get<std::string>(), participants),
              participants.size());
  }
}

}  // namespace

void serve_as_host() {
  Channel channel(STDIN_FILENO);
  try {
    serve(channel);
  } catch (const ClosedError&) {  // NOLINT(bugprone-empty-catch): the harness is done.
  } catch (const Error& error) {
    channel.send({{"error", error.what()}});
  }
}

}  // namespace infill
