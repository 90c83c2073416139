#pragma once

#include <cstdint>
#include <optional>
#include <string>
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
  };
  struct Series {
    std::string name;
    std::vector<Point> points;
  };

  Kind kind = Kind::lines;
  std::string title;
  std::string x_label;
  std::string y_label;
  std::vector<Series> series{};
  /// A dashed horizontal line to compare with, drawn at the y of its first point.
  std::optional<Series> reference_line{};
  /// The y axis reaches at least this value, which lets neighbouring charts share a scale.
  double y_reaches = 0;
};

/// A `Page` is a command's report, ready to be rendered as text or as HTML. All its strings are
/// plain text, which the HTML renderer escapes.
struct Page {
  struct Heading {
    std::string text;
  };
  /// A block is a heading, a paragraph, a table or a group of charts.
  using Block = std::variant<Heading, std::string, Table, std::vector<Chart>>;

  std::string command;  ///< The name of the command, such as "predict".
  std::string source;   ///< A line that says where the figures come from.
  std::string verdict;  ///< The headline, which sums up the result.
  std::vector<std::string> warnings{};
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
