// `serve PORT` runs a tenant with a latency target and a batch tenant behind a local HTTP server.
//
//   curl -d 16 localhost:8080/rank     answers within the target, whatever else runs
//   curl -d '' localhost:8080/index    queues batch work
//   curl localhost:8080/metrics

#include <algorithm>
#include <array>
#include <iostream>
#include <memory>

#include <httplib.h>

#include <infill/scheduler.hpp>

#include "models.hpp"

namespace {

using namespace std::chrono_literals;

// A tenant with one captured model, which works in place on the tenant's own memory.
struct Served {
  Served(infill::Scheduler& scheduler, const infill::TenantOptions& options,
         void (*model)(float*, infill::Stream), std::size_t count, bool has_io)
      : tenant(scheduler.add_tenant(options)),
        values(tenant.memory(), count * sizeof(float)),
        graph(tenant.capture([&](infill::Stream stream) { model(values.data<float>(), stream); },
                             has_io ? layout() : infill::GraphLayout{})) {
    tenant.warm_up(graph);
  }
  Served(const Served&) = delete;
  Served& operator=(const Served&) = delete;
  ~Served() { std::ignore = tenant.leave(infill::Pending::cancel).wait_for(10s); }

  [[nodiscard]] infill::GraphLayout layout() const {
    const infill::Region region{values.data(), values.size()};
    return {.inputs = {region}, .outputs = {region}};
  }

  infill::Tenant tenant;
  infill::DeviceBuffer values;
  infill::Graph graph;
};

float rank(Served& model, float query) {
  thread_local const std::unique_ptr<float, void (*)(float*)> buffer(
      models::pinned_floats(models::rank_values), models::free_pinned);
  std::fill_n(buffer.get(), models::rank_values, query);
  const std::array<const void*, 1> inputs = {buffer.get()};
  const std::array<void*, 1> outputs = {buffer.get()};
  model.tenant.submit(model.graph, {inputs, outputs}).wait();
  return *buffer;
}

// Wraps `answer` as an HTTP handler, and turns its exceptions into status codes.
httplib::Server::Handler handler(std::function<std::string(const std::string&)> answer) {
  return
      [answer = std::move(answer)](const httplib::Request& request, httplib::Response& response) {
        const auto reply = [&](int status, const std::string& text) {
          response.status = status;
          response.set_content(text + "\n", "text/plain");
        };
        try {
          reply(200, answer(request.body));
        } catch (const std::logic_error&) {
          reply(400, "the body must be a number");
        } catch (const infill::QueueFullError& error) {
          reply(429, error.what());
        } catch (const std::exception& error) {
          reply(503, error.what());
        }
      };
}

void serve(int port) {
  infill::Scheduler scheduler;
  constexpr auto refuse = infill::WhenFull::refuse;
  Served ranker(scheduler, {.name = "rank", .p99 = 1ms, .memory = infill::MiB, .when_full = refuse},
                models::rank, models::rank_values, true);
  Served indexer(scheduler,
                 {.name = "index", .memory = 64 * infill::MiB, .queue = 64, .when_full = refuse},
                 models::index, models::index_values, false);

  httplib::Server server;
  server.Post("/rank", handler([&](const std::string& body) {
                return std::to_string(rank(ranker, std::stof(body)));
              }));
  server.Post("/index", handler([&](const std::string& /*body*/) {
                indexer.tenant.submit(indexer.graph);
                return "queued";
              }));
  server.Get("/metrics", handler([&](const std::string& /*body*/) {
               return infill::to_prometheus(scheduler.snapshot());
             }));

  if (port == 0) {
    port = server.bind_to_any_port("127.0.0.1");
  } else if (!server.bind_to_port("127.0.0.1", port)) {
    port = -1;
  }
  if (port < 0) throw std::runtime_error("that port is not free");
  std::cout << "listening on port " << port << '\n' << std::flush;
  server.listen_after_bind();
}

}  // namespace

int main(int argc, char** argv) {
  try {
    serve(argc > 1 ? std::stoi(argv[1]) : 8080);
    return 0;
  } catch (const std::exception& error) {
    std::cerr << "serve: " << error.what() << '\n';
    return dynamic_cast<const infill::NoGpuError*>(&error) != nullptr ? 3 : 1;
  }
}
