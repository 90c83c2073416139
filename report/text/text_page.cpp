#include "report/text/text_page.hpp"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

namespace infill {

void print_page(const Page& page) {
  fmt::print("{}\n{}\n", page.source, page.verdict);
  bool follows_heading = false;
  for (const Page::Block& block : page.blocks) {
    if (std::holds_alternative<std::vector<Chart>>(block)) continue;
    const auto* const heading = std::get_if<Page::Heading>(&block);
    if (!std::exchange(follows_heading, heading != nullptr)) fmt::print("\n");
    if (heading != nullptr) fmt::print("{}:\n", heading->text);
    if (const auto* const text = std::get_if<std::string>(&block)) fmt::print("{}\n", *text);
    if (const auto* const table = std::get_if<Table>(&block))
      print_table(table->rows, table->align);
  }
}

void print_table(const std::vector<Row>& rows, std::string_view align) {
  std::vector<std::size_t> widths;
  for (const Row& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  for (const Row& row : rows) {
    std::string line;
    for (std::size_t i = 0; i < row.size(); ++i) {
      line += align[std::min(i, align.size() - 1)] == 'l'
                  ? fmt::format("{:<{}}  ", row[i], widths[i])
                  : fmt::format("{:>{}}  ", row[i], widths[i]);
    }
    line.erase(line.find_last_not_of(' ') + 1);
    fmt::print("{}\n", line);
  }
}

}  // namespace infill
