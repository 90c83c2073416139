#include "fleet/logs/exporters/prometheus_server.hpp"

#include <chrono>
#include <thread>

#include <fmt/format.h>

#include "base/errors.hpp"
#include "base/output/temporary_folder.hpp"
#include "base/text.hpp"
#include "fleet/logs/exporters/http.hpp"
#include "fleet/logs/exporters/metrics.hpp"
#include "fleet/logs/formats.hpp"
#include "profiler/occupancy.hpp"

namespace infill::fleet {
namespace {

// Prometheus refuses a query for more than 11,000 points of a series.
constexpr Time most_points_in_a_page = 10'080;
constexpr Time most_points = 5'000'000;

// Returns the query for a metric. Activity is averaged over each step, so that a request between
// two steps is not missed. Where a step has no scrape, the last one counts, as for other metrics.
std::string expression_for(const KnownMetric& metric, Time step) {
  if (!metric.metric || !is_activity(*metric.metric)) return std::string(metric.name);
  // Before version 3, a range includes both its ends, so it is made a millisecond shorter.
  return fmt::format("avg_over_time({0}[{1}ms]) or {0}", metric.name, step - 1);
}

class PrometheusServer {
 public:
  PrometheusServer(const PrometheusQuery& query, LogReader& reader)
      : query_(query), reader_(reader), http_(without_endpoint(query.url), query.token) {}

  [[nodiscard]] const std::string& name() const noexcept { return http_.name(); }

  void read(const std::function<void(double)>& progress) {
    reader_.begin(name());
    const std::int64_t before = reader_.store().samples();
    const Span period = query_.period;
    const auto metrics = known_metrics();
    for (std::size_t i = 0; i < metrics.size(); ++i) {
      for (Time start = period.start; start < period.end;) {
        if (progress) {
          const double done =
              static_cast<double>(start - period.start) / static_cast<double>(period.length());
          progress((static_cast<double>(i) + done) / static_cast<double>(metrics.size()));
        }
        const Span page = period.within({start, start + (points_ * query_.step)});
        if (read_page(metrics[i], page)) start = page.end;
      }
    }
    if (reader_.store().samples() == before) throw InputError(why_empty());
  }

 private:
  // People also give the address of the API, or of the page that they had open.
  static std::string without_endpoint(const std::string& url) {
    const std::size_t path = url.find('/', url.find("//") + 2);
    return url.substr(0, std::min(url.find("/api/v1", path), url.find("/graph?", path)));
  }

  // Returns false if the page must be asked for again: smaller if it was too much for the server,
  // or a moment later if the server was busy.
  bool read_page(const KnownMetric& metric, Span page) {
    const HttpClient::Reply reply =
        http_.get("/api/v1/query_range",
                  {{"query", expression_for(metric, query_.step)},
                   {"start", fmt::format("{:.3f}", in_seconds(page.start))},
                   {"end", fmt::format("{:.3f}", in_seconds(page.end - 1))},
                   {"step", fmt::format("{}", in_seconds(query_.step))}},
                  file_);
    InputFile input(file_);
    const std::string_view start = input.window().substr(0, 1000);
    const Time points = ceil_div(page.length(), query_.step);
    if (reply.status != 200 && points > 60 &&
        (reply.status == 504 || mentions(start, {"too many samples", "timed out", "exceeded"}))) {
      points_ = points / 4;
      return false;
    }
    if ((reply.status == 429 || reply.status == 503) && retries_ < 2) {
      std::this_thread::sleep_for(std::chrono::seconds(++retries_));
      return false;
    }
    retries_ = 0;
    if (reply.status != 200 || !start.starts_with('{')) explain(reply, start);
    read_replies(input, reader_, metric.name, query_.step);
    return true;
  }

  // Throws with the cause of a failed request. It returns only if the body is an error in
  // Prometheus's own format, for which `read_replies` throws.
  void explain(const HttpClient::Reply& reply, std::string_view body) const {
    if (reply.status == 401 || reply.status == 403) {
      throw InputError(fmt::format(
          query_.token.empty()
              ? fmt::runtime(
                    "the server refused the request (HTTP {}). Put a token in {}, or the right "
                    "user and password in the address")
              : fmt::runtime("the server refused the token (HTTP {}). Check {}"),
          reply.status, token_variable));
    }
    if (!reply.redirect.empty()) {
      throw InputError(fmt::format(
          "the server redirects to {}. Give the address of Prometheus itself, or a token in {} if "
          "that is a login",
          printable(reply.redirect), token_variable));
    }
    if (mentions(body, {"\"errorType\""})) return;
    if (reply.status == 404 || reply.status == 200) {
      throw InputError(fmt::format(
          "it has no Prometheus API at /api/v1/query_range (HTTP {}). Check the port and the path",
          reply.status));
    }
    throw InputError(
        fmt::format("the server failed (HTTP {}): {}", reply.status, printable(take_line(body))));
  }

  // Returns why there were no samples, from the names of all the metrics that the server has.
  std::string why_empty() {
    const Clock& clock = reader_.options().clock;
    const std::string none = fmt::format("it has no samples of GPUs from {} to {} ({})",
                                         clock.format(query_.period.start),
                                         clock.format(query_.period.end), clock.zone().name());
    const bool has_names = http_.get("/api/v1/label/__name__/values", {}, file_).status == 200;
    InputFile input(file_);
    const std::string_view names = input.whole();
    const auto is_there = [&](const KnownMetric& metric) { return mentions(names, {metric.name}); };
    if (has_names && std::ranges::none_of(known_metrics(), is_there)) {
      return none +
             ", nor of any other time. Check that it scrapes dcgm-exporter or nvidia_gpu_exporter";
    }
    return none + (has_names ? ", but has some of other times" : "") +
           ". Check --from and --to, and how long it keeps data, which is 15 days by default";
  }

  const PrometheusQuery& query_;
  LogReader& reader_;
  HttpClient http_;
  TemporaryFolder folder_;
  std::filesystem::path file_ = folder_ / "reply";
  Time points_ = most_points_in_a_page;
  int retries_ = 0;
};

}  // namespace

void read_prometheus(const PrometheusQuery& query, LogReader& reader,
                     const std::function<void(double)>& progress) {
  if (query.step < one_second) throw InputError("--interval: Prometheus needs at least 1s");
  if (query.period.length() / query.step > most_points) {
    throw InputError(fmt::format(
        "--prometheus: the period has more than the limit of {} steps. Give a longer --interval",
        most_points));
  }
  const auto server = with_context(
      "--prometheus", [&] { return std::make_unique<PrometheusServer>(query, reader); });
  with_context(server->name(), [&] { server->read(progress); });
}

}  // namespace infill::fleet
