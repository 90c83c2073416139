#include "report/html/svg_chart.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include <fmt/format.h>

#include "report/html/escape.hpp"

namespace infill {
namespace {

// The edges of the plotting area, in the SVG's coordinates.
constexpr double left_edge = 58;
constexpr double right_edge = 524;
constexpr double top_edge = 12;
constexpr double bottom_edge = 240;

// An `Axis` maps values to SVG coordinates between `from` and `to`. Its ticks are round numbers
// that cover the values from `least` to `most`. A linear axis always starts at 0.
class Axis {
 public:
  Axis(double least, double most, bool is_logarithmic, double from, double to)
      : is_logarithmic_(is_logarithmic), from_(from), to_(to) {
    if (is_logarithmic) {
      const bool is_wide = most > 100 * least;
      for (int power = -9; power < 19 && (ticks_.size() < 2 || ticks_.back() < most); ++power) {
        for (const double digit : {1, 2, 5}) {
          const double tick = digit * std::pow(10, power);
          if ((is_wide && digit != 1) || (ticks_.size() > 1 && ticks_.back() >= most)) continue;
          if (tick <= least) ticks_.clear();
          ticks_.push_back(tick);
        }
      }
      return;
    }
    if (most <= 0) most = 1;
    const double power = std::pow(10, std::floor(std::log10(most / 6)));
    double step = 10 * power;
    for (const double digit : {5, 2, 1}) step = digit * power * 7 >= most ? digit * power : step;
    for (int i = 0; ticks_.empty() || ticks_.back() < 0.999 * most; ++i) ticks_.push_back(i * step);
  }

  [[nodiscard]] const std::vector<double>& ticks() const { return ticks_; }

  [[nodiscard]] double operator()(double value) const {
    const auto scaled = [&](double v) {
      return is_logarithmic_ ? std::log(std::max(v, ticks_.front())) : v;
    };
    return std::lerp(from_, to_,
                     (scaled(value) - scaled(ticks_.front())) /
                         (scaled(ticks_.back()) - scaled(ticks_.front())));
  }

 private:
  bool is_logarithmic_;
  double from_;
  double to_;
  std::vector<double> ticks_;
};

// Adds to each series the ones before it, so that its points mark the top of its band.
void stack(std::vector<Chart::Series>& series) {
  for (std::size_t i = 1; i < series.size(); ++i) {
    for (std::size_t at = 0; at < series[i].points.size(); ++at)
      series[i].points[at].y += series[i - 1].points[at].y;
  }
}

std::string draw_axes(const Chart& chart, const Axis& x, const Axis& y) {
  std::string svg;
  for (const double tick : y.ticks()) {
    svg += fmt::format(
        R"(<line x1="{0}" x2="{1}" y1="{2:.1f}" y2="{2:.1f}"/><text x="{3}" y="{2:.1f}" dy="4" text-anchor="end">{4:g}</text>)",
        left_edge, right_edge, y(tick), left_edge - 6, tick);
  }
  const auto label_x = [&](double at, const std::string& label) {
    svg += fmt::format(R"(<text x="{:.1f}" y="{}" text-anchor="middle">{}</text>)", x(at),
                       bottom_edge + 16, escape_html(label));
  };
  for (const auto& [position, label] : chart.x_ticks) label_x(position, label);
  if (chart.x_ticks.empty()) {
    for (const double tick : x.ticks()) label_x(tick, fmt::format("{:g}", tick));
  }
  return svg +
         fmt::format(
             R"svg(<text x="{}" y="{}" text-anchor="middle">{}</text><text transform="translate(12 {}) rotate(-90)" text-anchor="middle">{}</text>)svg",
             (left_edge + right_edge) / 2, bottom_edge + 34, escape_html(chart.x_label),
             (top_edge + bottom_edge) / 2, escape_html(chart.y_label));
}

std::string draw_series(Chart::Kind kind, const Chart::Series& series, std::size_t index,
                        const Axis& x, const Axis& y) {
  const std::string name = "<title>" + escape_html(series.name) + "</title>";
  std::string shape;
  std::string marks;
  for (const auto& [at, value, follows_gap, is_marked] : series.points) {
    if (kind == Chart::Kind::stacked) {
      shape += fmt::format("H{:.1f}V{:.1f}", x(at), y(value));
    } else if (kind == Chart::Kind::lines) {
      shape +=
          fmt::format("{}{:.1f} {:.1f}", shape.empty() || follows_gap ? "M" : "L", x(at), y(value));
      if (is_marked) {
        marks += fmt::format(
            R"svg(<circle cx="{:.1f}" cy="{:.1f}" r="4.5" fill="{}" stroke="var(--paper)">{}</circle>)svg",
            x(at), y(value), colour(index), name);
      }
    } else {
      // Equal points would hide each other, so each series has slightly smaller circles.
      shape += fmt::format(
          R"svg(<circle cx="{:.1f}" cy="{:.1f}" r="{:.1f}" fill="{}" stroke="var(--paper)">{}</circle>)svg",
          x(at), y(value), std::max(4.0, 9 - (0.55 * static_cast<double>(index))), colour(index),
          name);
    }
  }
  if (kind == Chart::Kind::points) return shape;
  return kind == Chart::Kind::lines
             ? fmt::format(R"(<path d="{}" fill="none" stroke="{}" stroke-width="2">{}</path>{})",
                           shape, colour(index), name, marks)
             : fmt::format(R"(<path d="M{0} {1}{2}V{1}Z" fill="{3}">{4}</path>)", left_edge,
                           bottom_edge, shape, colour(index), name);
}

}  // namespace

const char* colour(std::size_t series) noexcept {
  constexpr std::array colours = {"#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9",
                                  "#d55e00", "#bfb51f", "#7b52ab", "#8c6239", "#8b949e"};
  return colours[series % colours.size()];
}

std::string legend_item(std::string_view name, std::size_t series) {
  return fmt::format(R"(<li><i style="background:{}"></i>{}</li>)", colour(series),
                     escape_html(name));
}

std::string to_svg(const Chart& chart) {
  std::vector<Chart::Series> series = chart.series;
  const bool is_stacked = chart.kind == Chart::Kind::stacked;
  if (is_stacked) stack(series);
  const double level = chart.reference_line ? chart.reference_line->points[0].y : 0;
  double widest = 0;
  double highest = std::max(chart.y_reaches, level);
  double lowest = level > 0 ? level : 1e18;
  for (const Chart::Series& one : series) {
    for (const auto& [x, y, follows_gap, is_marked] : one.points) {
      widest = std::max(widest, x);
      highest = std::max(highest, y);
      lowest = std::min(lowest, std::max(y, 1e-9));
    }
  }
  const Axis x(0, widest, false, left_edge, right_edge);
  const Axis y(std::min(lowest, highest), highest, chart.kind == Chart::Kind::points, bottom_edge,
               top_edge);

  std::string shapes;
  std::string legend;
  for (std::size_t i = 0; i < series.size(); ++i) {
    const std::size_t index = series[i].colour.value_or(i);
    shapes.insert(is_stacked ? 0 : shapes.size(), draw_series(chart.kind, series[i], index, x, y));
    legend += legend_item(series[i].name, index);
  }
  if (chart.reference_line) {
    shapes += fmt::format(R"(<line class="rule" x1="{0}" x2="{1}" y1="{2:.1f}" y2="{2:.1f}"/>)",
                          left_edge, right_edge, y(level));
    legend += "<li>- - " + escape_html(chart.reference_line->name) + "</li>";
  }
  return fmt::format(
      R"(<figure><figcaption>{0}</figcaption><svg viewBox="0 0 540 282" role="img" aria-label="{0}">{1}{2}</svg><ul class="legend">{3}</ul></figure>)",
      escape_html(chart.title), draw_axes(chart, x, y), shapes, legend);
}

}  // namespace infill
