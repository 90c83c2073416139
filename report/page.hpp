#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "report/text/text_output.hpp"

namespace infill {

struct Table {
  std::vector<Row> rows;
  std::string align = "lr";  ///< As `print_table` takes it.
  std::size_t heads = 1;     ///< The rows at the top that are headings.
};

struct Chart {
  enum class Kind : std::uint8_t {
    stacked,  ///< Steps, of series that have the same x.
    lines,
    points,  ///< On a logarithmic y.
  };
  struct Point {
    double x = 0;
    double y = 0;
    bool follows_gap = false;  ///< In a line.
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
  std::optional<Series> rule{};  ///< A level to compare with: its first point's y.
  double least_top = 0;          ///< So that neighbours can have one scale.
};

/// A command's report, for a terminal or for a browser. All its strings are plain text.
struct Page {
  struct Heading {
    std::string text;
  };
  using Block = std::variant<Heading, std::string, Table, std::vector<Chart>>;

  std::string command;
  std::string source;  ///< Where the figures come from.
  std::string verdict;
  std::vector<std::string> warnings{};
  std::vector<Block> blocks{};

  template <class Kind>
  void add(Kind block) {
    blocks.emplace_back(std::move(block));
  }
  void add_heading(std::string text) { add(Heading{std::move(text)}); }
  void add_list(std::string heading, const std::vector<std::string>& items);
};

/// To standard output, without the charts and the warnings.
void print_page(const Page& page);

/// One file, with no script and nothing to fetch.
[[nodiscard]] std::string to_html(const Page& page);

[[nodiscard]] std::string to_svg(const Chart& chart);

/// As text between HTML's tags or quotes.
[[nodiscard]] std::string escaped(std::string_view text);

}  // namespace infill
