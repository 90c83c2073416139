#include "fleet/logs/lines.hpp"

#include <fmt/format.h>

#include <infill/error.hpp>

namespace infill::fleet {

void for_each_line(InputFile& input, const std::function<void(const Line&)>& visit) {
  const std::string_view start = input.window();
  const char line_end =
      start.find('\n') == std::string_view::npos && start.find('\r') != std::string_view::npos
          ? '\r'
          : '\n';
  for (std::int64_t number = 1; true; ++number) {
    std::size_t end = input.window().find(line_end);
    while (end == std::string_view::npos && input.load_more()) end = input.window().find(line_end);
    if (input.window().empty()) return;
    std::string_view text = input.window().substr(0, end);
    const std::size_t length = std::min(text.size() + 1, input.window().size());
    const bool is_open = end == std::string_view::npos && !text.ends_with('\r');
    if (text.ends_with('\r')) text.remove_suffix(1);
    try {
      visit({text, number, is_open});
    } catch (const InputError& error) {
      throw InputError(fmt::format("line {}: {}", number, error.what()));
    }
    input.consume(length);
  }
}

std::vector<std::string_view> words_of(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> words;
  for (std::size_t at = text.find_first_not_of(separators); at != std::string_view::npos;) {
    words.push_back(text.substr(at, text.find_first_of(separators, at) - at));
    at = text.find_first_not_of(separators, at + words.back().size());
  }
  return words;
}

}  // namespace infill::fleet
