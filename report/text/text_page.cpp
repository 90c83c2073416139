#include "report/text/text_page.hpp"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "base/text.hpp"

namespace infill {

void print_page(const Page& page) {
  fmt::print("{}\n{}", page.source, page.verdict);
  for (const std::string& qualifier : page.qualifiers) fmt::print(" {}", qualifier);
  fmt::print("\n");
  for (const std::string& caveat : page.caveats) fmt::print("- {}\n", caveat);
  bool follows_heading = false;
  for (const Page::Block& block : page.blocks) {
    const auto* const heading = std::get_if<Page::Heading>(&block);
    const bool is_text = heading != nullptr ? !heading->is_for_picture
                                            : std::holds_alternative<std::string>(block) ||
                                                  std::holds_alternative<Table>(block);
    if (!is_text) continue;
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
    for (std::size_t i = 0; i < row.size(); ++i)
      widths[i] = std::max(widths[i], count_characters(row[i]));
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
