#include "report/html/html_page.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "report/html/escape.hpp"
#include "report/html/pictures.hpp"
#include "report/html/svg_chart.hpp"

namespace infill {
namespace {

constexpr std::string_view style = R"(
:root { color-scheme: light dark; --ink: #1c2128; --soft: #59636e; --line: #d8dee4; --paper: #fff; --tint: #f5f7f9; --bad: #c62828; --bad-tint: #fdecea }
@media (prefers-color-scheme: dark) { :root { --ink: #e6edf3; --soft: #9aa4af; --line: #333b45; --paper: #0f1318; --tint: #181e26; --bad: #ff8a80; --bad-tint: #3a1a1a } }
body { font: 15px/1.5 system-ui, sans-serif; color: var(--ink); background: var(--paper); max-width: 1200px; margin: 2.5em auto; padding: 0 1em }
h1 { font-size: 1.55em; line-height: 1.3; margin: 0 0 .4em }
h2 { font-size: 1.1em; margin: 2em 0 .5em }
h1, p, li, figcaption { overflow-wrap: anywhere }
.source { color: var(--soft); margin: 0 0 1.5em }
.scroll { overflow-x: auto; margin: 1em 0 }
table { border-collapse: collapse; font-size: .9em; font-variant-numeric: tabular-nums }
th, td { padding: .2em .6em; white-space: pre; text-align: right; vertical-align: top }
.title { font-weight: 600; padding-top: .8em } .l { text-align: left } td.l:last-child { white-space: pre-wrap }
td.long { white-space: pre-wrap; overflow-wrap: anywhere; min-width: 12em }
thead { border-bottom: 1px solid var(--soft) } tbody tr:nth-child(even) { background: var(--tint) }
.charts { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(100%, 460px), 1fr)); gap: 1.5em 2em; margin: 2em 0 }
figure { margin: 0 } figcaption { font-weight: 600 }
svg { width: 100%; overflow: visible; font-size: 12px; fill: var(--soft) } svg line { stroke: var(--line) }
svg .rule { stroke: var(--ink); stroke-dasharray: 4 3 }
.legend { display: flex; flex-wrap: wrap; gap: 0 1.2em; margin: 0; padding: 0; list-style: none; font-size: .85em }
.legend i { display: inline-block; width: .75em; height: .75em; margin-right: .4em; border-radius: 2px }
@media (max-width: 600px) { table { font-size: .75em } th, td { padding: .2em .3em } th, td.l { white-space: normal } }
tbody tr.alarm { background: var(--bad-tint); color: var(--bad); font-weight: 600 }
.key { display: flex; flex-wrap: wrap; gap: .75em; margin: 1em 0 }
.key div { flex: 1 1 9em; padding: .6em 1em; background: var(--tint); border-radius: 6px; color: var(--soft); overflow-wrap: anywhere }
.key b { display: block; font-size: 1.6em; color: var(--ink) } .caveats { padding-left: 1.2em }
)";

std::string html_of(const Page::Heading& heading) {
  return "<h2>" + escape_html(heading.text) + "</h2>";
}
std::string html_of(const std::string& text) { return "<p>" + escape_html(text) + "</p>"; }

std::string html_of(const Table& table) {
  std::string html = "<div class=\"scroll\"><table><thead>";
  for (std::size_t row = 0; row < table.rows.size(); ++row) {
    if (row == table.header_rows) html += "</thead><tbody>";
    html += std::ranges::count(table.alarming_rows, row) > 0 ? "<tr class=\"alarm\">" : "<tr>";
    // A row with a single cell, in a wider table, is a title that spans all columns.
    const bool is_title = table.rows[row].size() == 1 && table.rows[0].size() > 1;
    if (is_title)
      html += R"(<td class="l title" colspan="99">)" + escape_html(table.rows[row][0]) + "</td>";
    for (std::size_t i = is_title ? 1 : 0; i < table.rows[row].size(); ++i) {
      // A long cell, such as a kernel's name, wraps so that the table fits the window.
      html += fmt::format("<{0} class=\"{1}{2}\">{3}</{0}>", row < table.header_rows ? "th" : "td",
                          table.align[std::min(i, table.align.size() - 1)],
                          table.rows[row][i].size() > 24 ? " long" : "",
                          escape_html(table.rows[row][i]));
    }
    html += "</tr>\n";
  }
  return html + "</table></div>";
}

std::string html_of(const std::vector<Chart>& charts) {
  std::string html = "<div class=\"charts\">";
  for (const Chart& chart : charts) html += to_svg(chart);
  return html + "</div>";
}

std::string html_of(const NodeMap& map) { return to_html(map); }
std::string html_of(const Gauges& gauges) { return to_html(gauges); }
std::string html_of(const Strips& strips) { return to_html(strips); }

// Returns what stands between the headline and the blocks.
std::string opening_of(const Page& page) {
  std::string figures;
  for (const auto& [value, label] : page.key_figures)
    figures += fmt::format("<div><b>{}</b>{}</div>", escape_html(value), escape_html(label));
  std::string caveats;
  for (const auto* list : {&page.qualifiers, &page.caveats}) {
    for (const std::string& sentence : *list) caveats += "<li>" + escape_html(sentence) + "</li>";
  }
  return (figures.empty() ? "" : "<div class=\"key\">" + figures + "</div>\n") +
         (caveats.empty() ? "" : "<ul class=\"caveats\">" + caveats + "</ul>\n");
}

}  // namespace

std::string to_html(const Page& page) {
  // base/output/output_rule.cpp recognises an earlier report by these first bytes.
  std::string html = fmt::format(R"(<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>infill {}</title><style>{}{}</style></head>
<body><h1>{}</h1><p class="source">{}</p>
)",
                                 page.command, style, picture_style, escape_html(page.verdict),
                                 escape_html(page.source));
  html += opening_of(page);
  for (const Page::Block& block : page.blocks) {
    html += std::visit([](const auto& one) { return html_of(one); }, block) + "\n";
  }
  if (!page.warnings.empty()) html += "<h2>Warnings</h2>";
  for (const std::string& warning : page.warnings) html += html_of(warning);
  return html + "</body></html>\n";
}

}  // namespace infill
