#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

namespace infill {

using Row = std::vector<std::string>;

struct Table {
  std::vector<Row> rows;
  /// The alignment of each column: 'l' for left or 'r' for right. The last letter repeats.
  std::string align = "lr";
  std::size_t header_rows = 1;
  std::vector<std::size_t> alarming_rows{};  ///< The rows that HTML makes stand out.
};

/// A `NodeMap` is a picture of nodes, their GPUs, and the tenants on each. Only HTML shows it.
struct NodeMap {
  struct Tenant {
    std::string name;
    std::string detail{};
    std::size_t colour = 0;
    bool is_alarming = false;
  };
  struct Gpu {
    std::string name;
    std::vector<Tenant> tenants{};
  };
  struct Node {
    std::string name;
    std::vector<Gpu> gpus{};
  };

  std::vector<Node> nodes;
};

/// `Gauges` shows values against their limits, as bars. Only HTML shows it.
struct Gauges {
  enum class State : std::uint8_t { good, unknown, bad };
  struct Gauge {
    std::string name;
    std::string reading;
    double part = 0;  ///< The value over its limit.
    State state = State::good;
  };

  std::vector<Gauge> gauges;
};

/// A labelled place on an axis, from 0 at its start to 1 at its end.
struct Tick {
  double position = 0;
  std::string label;
};

/// `Strips` shows what kind each of several things was over time. Only HTML shows it.
struct Strips {
  struct Kind {
    std::string_view name;
    std::size_t colour = 0;
  };
  struct Strip {
    std::string name;
    /// For each of some equal parts of the time, an index into `kinds`, or nullopt for a gap.
    std::vector<std::optional<std::uint8_t>> cells{};
  };

  std::vector<Kind> kinds;
  std::vector<Tick> ticks;
  std::vector<Strip> strips{};
};

struct Chart {
  enum class Kind : std::uint8_t {
    stacked,  ///< Draws each series as steps on top of the last. All must have the same x values.
    lines,
    points,  ///< Draws a scatter plot with a logarithmic y axis.
  };
  struct Point {
    double x = 0;
    double y = 0;
    bool follows_gap = false;  ///< If true, no line joins this point to the one before it.
    bool is_marked = false;    ///< If true, a dot marks this point of a line.

    friend bool operator==(const Point&, const Point&) = default;
  };
  struct Series {
    std::string name;
    std::vector<Point> points;
    std::optional<std::size_t> colour{};  ///< By default, its index among the series.
  };

  Kind kind = Kind::lines;
  std::string title;
  std::string x_label;
  std::string y_label;
  std::vector<Series> series{};
  /// A dashed horizontal line to compare with, drawn at the y of its first point.
  std::optional<Series> reference_line{};
  /// The y axis reaches at least this value.
  double y_reaches = 0;
  /// If there are any, these replace the numbers on the x axis, which then goes from 0 to 1.
  std::vector<Tick> x_ticks{};
};

/// A `Page` is a command's report, ready to be rendered as text or as HTML. All its strings are
/// plain text, which the HTML renderer escapes.
struct Page {
  struct Heading {
    std::string text;
    bool is_for_picture = false;  ///< If true, text leaves the heading out, as it does pictures.
  };
  /// A `KeyFigure` is a figure of the headline, which HTML repeats in large type.
  struct KeyFigure {
    std::string value;
    std::string label;
  };
  /// A block is a heading, a paragraph, a table or a picture.
  using Block =
      std::variant<Heading, std::string, Table, std::vector<Chart>, NodeMap, Gauges, Strips>;

  std::string command;  ///< The name of the command, such as "predict".
  std::string source;   ///< A line that says where the figures come from.
  std::string verdict;  ///< The headline, which sums up the result.
  std::vector<std::string> warnings{};
  std::vector<KeyFigure> key_figures{};
  /// Sentences without which the verdict would mislead. In text they follow it on its line.
  std::vector<std::string> qualifiers{};
  std::vector<std::string> caveats{};  ///< Further sentences, which follow those in a list.
  std::vector<Block> blocks{};

  template <class Kind>
  void add(Kind block) {
    blocks.emplace_back(std::move(block));
  }
  void add_heading(std::string text) { add(Heading{std::move(text)}); }

  /// Adds a heading with the items indented below it, or nothing if there are no items.
  void add_list(std::string heading, const std::vector<std::string>& items) {
    if (items.empty()) return;
    add_heading(std::move(heading));
    Table table{{}, "l", 0};
    for (const std::string& item : items) table.rows.push_back({"  " + item});
    add(std::move(table));
  }
};

}  // namespace infill
