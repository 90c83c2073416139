#include "report/html/escape.hpp"

#include <fmt/format.h>

#include "base/text.hpp"

namespace infill {

std::string escape_html(std::string_view text) {
  std::string html;
  for (const char letter : printable(text, text.size() + 3)) {
    const bool is_markup = std::string_view("<>&\"'").find(letter) != std::string_view::npos;
    html += is_markup ? fmt::format("&#{};", int{letter}) : std::string(1, letter);
  }
  return html;
}

}  // namespace infill
