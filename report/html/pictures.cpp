#include "report/html/pictures.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "report/html/escape.hpp"
#include "report/html/svg_chart.hpp"

namespace infill {

const std::string_view picture_style = R"(
.node { border: 1px solid var(--soft); border-radius: 8px; padding: .5em .7em .7em; margin: .8em 0 }
.gpus { display: grid; grid-template-columns: repeat(auto-fit, minmax(8.8em, 1fr)); gap: .5em; margin-top: .3em }
.gpu { background: var(--tint); border-radius: 5px; padding: .3em .45em; font-size: .85em; color: var(--soft); overflow-wrap: anywhere }
.gpu { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(100%, 10em), 1fr)); gap: .25em; align-content: start }
.gpu > span { grid-column: 1 / -1 } .gpu.empty { background: none; border: 1px dashed var(--line) }
.tenant { background: var(--paper); color: var(--ink); border-left: 5px solid; border-radius: 3px; padding: .1em .4em }
.tenant small { color: var(--soft) } .tenant.alarm { background: var(--bad-tint); color: var(--bad); font-weight: 600 }
.gauges { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(100%, 340px), 1fr)); gap: .6em 2.5em }
.gauge div { display: flex; justify-content: space-between; gap: 1em; font-size: .9em; overflow-wrap: anywhere }
.gauge span + span { flex: none; color: var(--soft) } .gauge svg { display: block; height: 14px; fill: #0072b2 }
.gauge .track { fill: var(--tint) } .gauge svg line { stroke: var(--ink); stroke-width: 2 } .gauge.unknown svg { fill: #8b949e }
.gauge.bad, .gauge.bad span + span { color: var(--bad); font-weight: 600 } .gauge.bad svg { fill: var(--bad) }
.strips { display: grid; grid-template-columns: fit-content(35%) minmax(0, 1fr); gap: 2px .6em; align-items: center; margin: .5em 2em .5em 0; font-size: .8em; line-height: 1.2 }
.strips span { overflow-wrap: anywhere } .strips svg { height: 14px; background: var(--tint); shape-rendering: crispEdges } .strips .dates { background: none; font-size: 1em }
@media (max-width: 700px) { .dates text:nth-child(even) { display: none } }
)";

std::string to_html(const NodeMap& map) {
  std::string html;
  for (const NodeMap::Node& node : map.nodes) {
    html += fmt::format(R"(<div class="node"><b>{}</b><div class="gpus">)", escape_html(node.name));
    for (const NodeMap::Gpu& gpu : node.gpus) {
      html += fmt::format(R"(<div class="gpu{}"><span>{}</span>)",
                          gpu.tenants.empty() ? " empty" : "", escape_html(gpu.name));
      for (const NodeMap::Tenant& tenant : gpu.tenants) {
        html += fmt::format(
            R"(<div class="tenant{}" style="border-color:{}">{} <small>{}</small></div>)",
            tenant.is_alarming ? " alarm" : "", colour(tenant.colour), escape_html(tenant.name),
            escape_html(tenant.detail));
      }
      html += "</div>";
    }
    html += "</div></div>\n";
  }
  return html;
}

std::string to_html(const Gauges& gauges) {
  // The limit stands at this percentage of a bar's width.
  constexpr double limit_at = 80;
  std::string html = R"(<div class="gauges">)";
  for (const auto& [name, reading, part, state] : gauges.gauges) {
    const char* const kind = state == Gauges::State::bad ? "bad" : "unknown";
    html += fmt::format(
        R"(<div class="gauge {0}"><div><span>{1}</span><span>{2}</span></div><svg role="img" aria-label="{2}"><rect class="track" y="2" width="100%" height="10"/><rect y="2" width="{3:.1f}%" height="10"/><line x1="{4}%" x2="{4}%" y2="14"/></svg></div>)"
        "\n",
        state == Gauges::State::good ? "good" : kind, escape_html(name), escape_html(reading),
        std::min(100.0, limit_at * part), limit_at);
  }
  return html + "</div>";
}

std::string to_html(const Strips& strips) {
  std::string dates = R"(<span></span><svg class="dates">)";
  for (const auto& [position, label] : strips.ticks) {
    dates += fmt::format(R"(<text x="{:.2f}%" y="11" text-anchor="middle">{}</text>)",
                         100 * position, escape_html(label));
  }
  dates += "</svg>\n";
  std::string html = R"(<ul class="legend">)";
  for (const auto& [name, index] : strips.kinds) html += legend_item(name, index);
  html +=
      R"html(<li><i style="background:var(--tint)"></i>no samples</li></ul><div class="strips">)html" +
      dates;
  for (const auto& [name, cells] : strips.strips) {
    html += fmt::format(
        R"(<span>{0}</span><svg viewBox="0 0 {1} 1" preserveAspectRatio="none" role="img" aria-label="{0}">)",
        escape_html(name), cells.size());
    // Neighbours of one kind are drawn as one rectangle.
    for (auto start = cells.begin(); start != cells.end();) {
      const std::optional<std::uint8_t> cell = *start;
      const auto end = std::find_if(start, cells.end(), [&](auto other) { return other != cell; });
      if (cell) {
        html +=
            fmt::format(R"(<rect x="{}" width="{}" height="1" fill="{}"><title>{}</title></rect>)",
                        start - cells.begin(), end - start, colour(strips.kinds[*cell].colour),
                        escape_html(strips.kinds[*cell].name));
      }
      start = end;
    }
    html += "</svg>\n";
  }
  return html + dates + "</div>";
}

}  // namespace infill
