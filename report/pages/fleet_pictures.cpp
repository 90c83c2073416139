#include "report/pages/fleet_pictures.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "profiler/occupancy.hpp"

namespace infill {
namespace {

using fleet::Time;

// In the order of `fleet::State`. The colours are blue, vermilion, orange and grey.
constexpr std::array<Strips::Kind, fleet::state_count> state_kinds = {
    {{"working", 0}, {"held, idle", 5}, {"assigned, no process", 1}, {"free", 9}}};

// Returns at most five ticks at round times on the clock. Positions go from 0 to 1.
std::vector<Tick> date_ticks(fleet::Span period, const fleet::Clock& clock) {
  constexpr Time minute = fleet::one_minute;
  constexpr Time day = 24 * fleet::one_hour;
  Time step = (period.length() / (140 * day) + 1) * 28 * day;
  for (const Time round :
       {14 * day, 7 * day, 2 * day, day, day / 2, day / 4, day / 8, day / 24, 30 * minute,
        15 * minute, 5 * minute, minute, minute / 4, minute / 12, fleet::one_second}) {
    if (period.length() < 5 * round) step = round;
  }
  const fleet::Time start =
      fleet::time_at(clock.zone().to_clock(Seconds(fleet::in_seconds(period.start))).count());
  std::vector<Tick> ticks;
  for (Time at = ceil_div(start, step) * step; at <= start + period.length(); at += step) {
    const Seconds reading(fleet::in_seconds(at));
    const Time time = fleet::time_at(clock.zone().to_utc(reading, {}).count());
    // A date is like "2026-07-03 08:33:53".
    const std::string date = format_date(reading);
    const double position =
        static_cast<double>(time - period.start) / static_cast<double>(period.length());
    if (position < 0 || position > 1) continue;
    ticks.push_back({position, step >= day      ? date.substr(0, 10)
                               : step >= minute ? date.substr(5, 11)
                                                : date.substr(11)});
  }
  return ticks;
}

Chart states_chart(const fleet::FleetReport& report, std::vector<Tick> ticks, std::string axis) {
  Chart chart{.kind = Chart::Kind::stacked,
              .title = "GPUs in each state",
              .x_label = std::move(axis),
              .y_label = "GPUs",
              .x_ticks = std::move(ticks)};
  const auto parts = static_cast<double>(report.history.size());
  for (std::size_t state = 0; state < fleet::state_count; ++state) {
    Chart::Series& series = chart.series.emplace_back();
    series.name = state_kinds.at(state).name;
    series.colour = state_kinds.at(state).colour;
    for (const fleet::ByState& part : report.history)
      series.points.push_back(
          {static_cast<double>(series.points.size()) / parts, part.values.at(state)});
    series.points.push_back({1, 0});
  }
  return chart;
}

std::string strip_name(const fleet::Device& device) {
  if (device.index.empty()) return printable(device.id, 20);
  return printable(device.host.empty() ? device.log : device.host, 24) + " #" +
         printable(device.index, 8);
}

}  // namespace

void add_fleet_pictures(Page& page, const FleetResult& result) {
  const fleet::FleetReport& report = result.reports[0];
  if (!report.period || report.history.empty()) return;
  const std::vector<Tick> ticks = date_ticks(*report.period, result.clock);
  const std::string axis =
      fmt::format("{} to {} ({})", result.clock.format(report.period->start),
                  result.clock.format(report.period->end), result.clock.zone().name());
  page.add(Page::Heading{"States over time", true});
  page.add(std::vector{states_chart(report, ticks, axis)});

  std::vector<const fleet::GpuRow*> gpus;
  for (const fleet::GpuRow& gpu : report.gpus) {
    if (!gpu.strip.empty()) gpus.push_back(&gpu);
  }
  std::ranges::stable_sort(gpus, std::greater(), [](auto* gpu) { return gpu->usage.wasted(); });
  constexpr std::size_t most_strips = 128;
  const bool is_cut = result.top > 0 && gpus.size() > most_strips;
  page.add(Page::Heading{is_cut
                             ? fmt::format("The {} GPUs with the most waste (--top 0 shows all {})",
                                           most_strips, gpus.size())
                             : "Each GPU, the most waste first",
                         true});
  if (is_cut) gpus.resize(most_strips);
  Strips strips{.kinds = {state_kinds.begin(), state_kinds.end()}, .ticks = ticks};
  for (const fleet::GpuRow* gpu : gpus) {
    Strips::Strip& strip = strips.strips.emplace_back(strip_name(gpu->device));
    for (const std::optional<fleet::State> state : gpu->strip)
      strip.cells.push_back(state ? std::optional(static_cast<std::uint8_t>(*state))
                                  : std::nullopt);
  }
  page.add(std::move(strips));
}

}  // namespace infill
