#include <cmath>
#include <set>

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "bench/scenario/scenario_file.hpp"
#include "bench/scenario/timeline.hpp"
#include "bench/traffic/traffic_file.hpp"
#include "test/support/files.hpp"

namespace infill::test {
namespace {

using namespace std::chrono_literals;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

std::vector<Duration> arrival_times(const Arrivals& arrivals, Duration duration, std::uint64_t seed,
                                    std::size_t tenant, const Playback& playback = {}) {
  ArrivalStream stream(arrivals, duration, seed, tenant, 1, playback);
  std::vector<Duration> times;
  for (Duration time = stream.next(); time < duration; time = stream.next()) times.push_back(time);
  return times;
}

TEST(Arrivals, HaveTheirRateAndVariation) {
  using enum Arrivals::Pattern;
  for (const auto& [pattern, variation] :
       {std::pair(uniform, 0.0), {poisson, 1.0}, {bursty, 2.0}}) {
    const auto times = arrival_times({1000, pattern}, 50s, 1, 0);
    ASSERT_NEAR(static_cast<double>(times.size()), 50'000, 1500);
    double squares = 0;
    for (std::size_t i = 1; i < times.size(); ++i)
      squares += std::pow((Micros(times[i] - times[i - 1]) / 1ms) - 1, 2);
    EXPECT_NEAR(std::sqrt(squares / static_cast<double>(times.size())), variation, 0.08);
  }
}

TEST(Arrivals, DependOnTheSeedAndTheTenant) {
  const auto times = [](std::uint64_t seed, std::size_t tenant) {
    return arrival_times({100}, 1s, seed, tenant);
  };
  EXPECT_EQ(times(1, 0), times(1, 0));
  EXPECT_NE(times(1, 0), times(2, 0));
  EXPECT_NE(times(1, 0), times(1, 1));
}

Arrivals arrivals_of(Traffic traffic) {
  const double rate = traffic.mean_rate();
  return {rate, Arrivals::Pattern::recorded, std::make_shared<Traffic>(std::move(traffic))};
}

Traffic read(const std::string& text, std::optional<ArrivalsAre> are = {},
             std::optional<double> unit = {}) {
  const TempFolder folder;
  return read_traffic({folder.write("traffic", text), are, unit});
}

std::string refusal_of(const std::string& text) {
  return error_of([&] { return read(text); });
}

// Returns `count` lines, in which {0} stands for `first`, `first + step` and so on.
std::string lines(std::string_view format, double first, double step, int count = 100) {
  std::string text;
  for (int i = 0; i < count; ++i)
    text += fmt::format(fmt::runtime(format), first + (i * step)) + "\n";
  return text;
}

TEST(Arrivals, AreDealtToReplicasInTurn) {
  const std::vector<Duration> all = arrival_times({1000}, 100ms, 1, 0);
  const std::vector<Duration> second =
      arrival_times({1000}, 100ms, 1, 0, {.replicas = 3, .replica = 1});
  ASSERT_EQ(second.size(), (all.size() + 1) / 3);
  for (std::size_t i = 0; i < second.size(); ++i) EXPECT_EQ(second[i], all[(3 * i) + 1]);
}

TEST(Traffic, GapsRepeatAndStretchToARate) {
  for (const char* text : {"[0.1, 0.3]", "0.1\r\n0.3\r\n", "0.1 0.3\n", "# gaps\n\n0.1\n0.3",
                           "gap (ms)\n100\n300\n"}) {
    Arrivals arrivals = arrivals_of(read(text));
    EXPECT_THAT(arrival_times(arrivals, 600ms, 1, 0), ElementsAre(100ms, 400ms, 500ms)) << text;
    arrivals.rate *= 2;
    EXPECT_THAT(arrival_times(arrivals, 220ms, 1, 0), ElementsAre(50ms, 200ms));
  }
  for (const char* text : {"0.1\n0,5", "-1", "0", "[0.1, 0.", "", "nan", "1e300"})
    EXPECT_THAT(refusal_of(text), HasSubstr("traffic: ")) << text;
}

TEST(Traffic, TimesAreReadInEachFormat) {
  const std::string table = lines("2026-07-01 08:00:{:010.7f},100", 0, 0.01);
  for (const std::string& text :
       {"TIMESTAMP,ContextTokens\n" + table,
        "\xEF\xBB\xBFRequests of chat\r\n\r\ntime,size\r\n" + table,
        "id;time_ms\n" + lines("7;{}", 0, 10), "ts\n" + lines("{}", 5, 0.01),
        lines("2026-07-01T10:00:{:06.3f}+02:00", 0, 0.01), lines("{:.0f}", 1.78e12, 10),
        lines("{:.0f}", 1.78e15 + 99e4, -1e4),
        lines(R"({{"timestamp": {}, "hash_ids": [0]}})", 0, 10),
        lines(R"({{"user": {{"time": NaN}}, "time": "2026-07-01T08:00:{:06.3f}Z"}})", 0, 0.01),
        "[" + lines(R"({{"ts": {}}},)", 0, 0.01, 99) + R"({"ts": 0.99}])"}) {
    const std::vector<Duration> times = arrival_times(arrivals_of(read(text)), 1s, 1, 0);
    ASSERT_EQ(times.size(), 100) << text.substr(0, 80);
    for (std::size_t i = 1; i < times.size(); ++i)
      ASSERT_NEAR(Micros(times[i] - times[i - 1]).count(), 10'000, 1);
  }
}

TEST(Traffic, WhatCouldBeReadInTwoWaysIsRefused) {
  const std::string rising = lines("{}", 0, 0.01);
  EXPECT_THAT(refusal_of(rising), HasSubstr("arrivals_are"));
  EXPECT_THAT(refusal_of("0.02\n" + rising), HasSubstr("arrivals_are"));
  EXPECT_NEAR(read("0.1\n0.2\n0.3\n").mean_rate(), 5, 1e-6);
  EXPECT_NEAR(read(rising, ArrivalsAre::times).mean_rate(), 100, 1e-6);
  EXPECT_NEAR(read(rising, ArrivalsAre::gaps, 1e-3).mean_rate(), 100 / 0.0495, 1e-3);
  EXPECT_THAT(refusal_of(lines("{}\t8", 0.01, 0)), HasSubstr("second column, \"8\""));
  EXPECT_THAT(refusal_of("time,size\n0.5,1\nsoon,1\n"), HasSubstr("line 3"));
  EXPECT_THAT(refusal_of("time,rate\n" + lines("{},5", 46'204.25, 0.001)),
              HasSubstr("spreadsheet"));

  const std::string samples = "time,chat\n" + lines("{:.0f},250", 1.78e9, 15);
  EXPECT_THAT(refusal_of(samples), AllOf(HasSubstr("evenly spaced"), HasSubstr("\"rates\"")));
  EXPECT_NEAR(read(samples, ArrivalsAre::rates).mean_rate(), 250, 1e-6);
}

TEST(Traffic, TablesOfSeveralSeriesAreAddedUpOrRefused) {
  const auto table = [](const char* header, const char* row) {
    return header + lines(row, 1.78e9, 60);
  };
  EXPECT_NEAR(read(table("Time,rate(a),sum(irate(b))\n", "{:.0f},20,30")).mean_rate(), 50, 1e-9);
  EXPECT_NEAR(read(table("Time,Requests,error_rate(5xx)\n", "{:.0f},3000,1")).mean_rate(), 50,
              1e-9);
  for (const std::string& text : {table("Time,pod-a,pod-b\n", "{:.0f},20,30"),
                                  table("time,pod,value\n", "{0:.0f},a,20\n{0:.0f},b,30"),
                                  table("time,count\n", "{:.0f},3000")}) {
    EXPECT_THAT(refusal_of(text), HasSubstr("arrivals_are"));
    EXPECT_NEAR(read(text, ArrivalsAre::rates).mean_rate(), 50, 1e-9);
  }
  EXPECT_THAT(refusal_of("time,value\n0.2,50\n60.5,50\n120.1,50\n180.4,50\n"),
              HasSubstr("arrivals_are"));
  EXPECT_THAT(refusal_of("time,rate\n0.2,9\n0.3,9\n1.9,9\n2.4,9\n"), HasSubstr("uneven"));
  EXPECT_THAT(refusal_of(table("time,rate\n", "{:.0f},50 req/s")), HasSubstr("Formatted data"));
  EXPECT_THAT(refusal_of("ts\n0\n" + lines("{}", 1.78e9, 0.3)), HasSubstr("the time 0 among"));
  EXPECT_NEAR(read("date,time\n" + lines("2026-07-01,08:00:{:06.3f}", 0, 0.01)).mean_rate(), 100,
              0.01);
  EXPECT_NEAR(read("time\n" + lines("2026-07-01 08:{:02.0f}", 0.505, 0.01, 900)).mean_rate(),
              100 / 60.0, 0.1);
}

TEST(Traffic, AHigherRateKeepsEachPeakAtItsTime) {
  for (const std::string& text : {std::string("time,rate\n10,1\n20,100\n30,1\n"),
                                  "ts\n0\n" + lines("{}", 10, 0.01, 1000) + "30\n"}) {
    Arrivals arrivals = arrivals_of(read(text));
    arrivals.rate *= 3;
    EXPECT_NEAR(static_cast<double>(arrival_times(arrivals, 8s, 1, 0, {{11s}}).size()), 2400, 150);
    EXPECT_NEAR(peak_of(arrivals).rate, 300, 3);
  }
}

TEST(Traffic, WholeSecondsAreSpreadOverTheirSecond) {
  const Traffic traffic = read(lines("{:.0f}", 1.78e9 - 0.495, 0.01, 1000));
  EXPECT_THAT(traffic.origin, HasSubstr("whole seconds"));
  EXPECT_NEAR(traffic.mean_rate(), 100, 1);
  for (Seconds start{}; start < 9s; start += 100ms)
    EXPECT_LT(traffic.count_until(start + 100ms) - traffic.count_until(start), 25);
}

TEST(Traffic, RatesComeFromTablesAndFromPrometheus) {
  const auto reply = [](const char* series) {
    return fmt::format(R"({{"status":"success","data":{{"resultType":"matrix","result":[{}]}}}})",
                       series);
  };
  for (
      const std::string& text :
      {reply(
           R"({"metric":{"pod":"a"},"values":[[1780000060,"10"],[1780000120,"60"],[1780000180,"NaN"]]},
                 {"metric":{"pod":"b"},"values":[[1780000120,"40"],[1780000180,"10"]]})"),
       std::string("Time,sum(rate(requests_total[1m]))\n60,10\n120,100\n180,10\n"),
       std::string("time,requests\n60,600\n120,6000\n180,600\n")}) {
    const Arrivals arrivals = arrivals_of(read(text));
    EXPECT_NEAR(arrivals.rate, 40, 1e-9) << text;
    EXPECT_NEAR(peak_of(arrivals).rate, 100, 1e-6);
    EXPECT_NEAR(static_cast<double>(arrival_times(arrivals, 60s, 1, 0, {{60s}}).size()), 6000, 250);
  }
  EXPECT_THAT(refusal_of(reply(R"({"metric":{"__name__":"hits_total"},"values":[[1,"5"]]})")),
              HasSubstr("rate(hits_total"));
  EXPECT_THAT(refusal_of(reply(R"({"metric":{},"value":[1,"5"]})")), HasSubstr("query_range"));
  EXPECT_THAT(refusal_of(reply(R"({"values":[[1,"5"],[2,"6"],[3,"7"],[4,"8"],[5,"9"]]})")),
              HasSubstr("counter"));
  EXPECT_THAT(
      refusal_of(reply(
          R"({"metric":{"a":"1"},"values":[[0,"5"],[60,"5"]]}, {"metric":{"a":"2"},"values":[[15,"5"],[75,"5"]]})")),
      HasSubstr("different times"));
  EXPECT_THAT(refusal_of(reply("")), HasSubstr("no requests"));
  EXPECT_THAT(refusal_of(R"({"status":"error","errorType":"bad_data","error":"parse error"})"),
              HasSubstr("parse error"));
}

// Returns a week with a request every 10 s, and `burst` more within 0.1 s at the time `at`.
Arrivals week_with(int burst, Seconds at) {
  std::vector<double> times;
  for (int second = 0; second < 7 * 86'400; second += 10) times.push_back(second);
  for (int i = 0; i < burst; ++i) times.push_back(at.count() + (0.1 * i / burst));
  std::ranges::sort(times);
  return arrivals_of({times, 7 * 24h});
}

TEST(Windows, FindATenthOfASecondInAWeek) {
  const Arrivals big = week_with(300, 500'001s);
  const Arrivals small = week_with(200, 70'003s);
  const std::array flows = {Flow{&big}, Flow{&small}};
  for (const std::uint64_t seed : {1U, 2U, 3U}) {
    const std::vector<Seconds> starts = busiest_windows(flows, 1s, 2, seed);
    EXPECT_GE(big.count(starts[0], 1s), 300);
    EXPECT_GE(small.count(starts[1], 1s), 200);
    const std::vector<Seconds> bursts = burst_windows(flows, 1s, std::span(starts).first(1));
    ASSERT_EQ(bursts.size(), 1);
    EXPECT_GE(arrival_times(small, 2s, seed, 0, {{starts[0], bursts[0]}}).size(), 200);
  }
}

TEST(Windows, AShortSpikeInAQuietWeekIsThePeak) {
  const std::array<Traffic::Stretch, 3> stretches = {
      {{100h, 0.1}, {100h + 1min, 3300}, {168h, 0.1}}};
  EXPECT_NEAR(peak_of(arrivals_of(Traffic(stretches))).rate, 3300, 1);
  // Requests that may wait for 10 s can be spread over those.
  EXPECT_NEAR(peak_of(week_with(2000, 500'001s)).rate, 2000, 2);
  EXPECT_NEAR(peak_of(week_with(2000, 500'001s), 10s).rate, 200, 2);
}

TEST(Windows, EachSeedStartsAShortFileSomewhereElse) {
  std::vector<double> gaps(1000);
  for (std::size_t i = 0; i < gaps.size(); ++i)
    gaps[i] = 1e-3 * static_cast<double>(1 + (i * 7919 % 13));
  const Arrivals arrivals = arrivals_of(Traffic::of_gaps(gaps));
  const std::vector<Seconds> starts = busiest_windows(std::array{Flow{&arrivals}}, 10s, 4, 1);
  EXPECT_EQ(starts[0], 0s);
  EXPECT_EQ(std::set(starts.begin(), starts.end()).size(), 4);
}

TEST(Timeline, KeepsTheClocksOfFilesOrTheirTimesOfDay) {
  const TempFolder folder;
  std::string text;
  for (const auto& [name, start] :
       {std::pair("a", 0), {"later", 3600}, {"next-week", (7 * 86'400) + 7200}}) {
    std::ignore = folder.write(name, "time,rate\n" + lines("{:.0f},5", 1.78e9 + start, 900, 96));
    text += fmt::format("[[tenant]]\nname = '{0}'\nworkload = 'w'\narrivals = '{0}'\n", name);
  }
  std::vector<double> hours;
  for (const TenantSpec& tenant : parse_scenario(text, folder.write("s", "").parent_path()).tenants)
    hours.push_back(std::round(tenant.arrivals.value_or(Arrivals{}).start / 1h));
  EXPECT_THAT(hours, ElementsAre(0, 1, 2));
}

}  // namespace
}  // namespace infill::test
