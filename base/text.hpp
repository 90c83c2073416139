#pragma once

#include <algorithm>
#include <exception>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>

#include <infill/units.hpp>

namespace infill {

[[nodiscard]] std::string lowercase(std::string_view text);

/// Returns `text` without the spaces and tabs at its ends.
[[nodiscard]] std::string_view trimmed(std::string_view text);

/// Returns whether `text` contains any of the words.
[[nodiscard]] inline bool mentions(std::string_view text,
                                   std::initializer_list<std::string_view> words) noexcept {
  return std::ranges::any_of(words,
                             [&](auto word) { return text.find(word) != std::string_view::npos; });
}

/// Removes the first line from `text`, and returns it without its line end.
std::string_view take_line(std::string_view& text) noexcept;

/// Returns the message `unknown WHAT "NAME"`, followed by the most similar known name, if one is
/// close, and by the list of known names.
[[nodiscard]] std::string unknown_name(std::string_view what, std::string_view name,
                                       std::span<const std::string_view> known);

/// Returns `text` as valid UTF-8 that is safe to show in a terminal. Control characters, including
/// the bidirectional ones, become "?". A text of over `width` characters is cut and ends in "...".
[[nodiscard]] std::string printable(std::string_view text, std::size_t width = 200);

/// Returns `text` with U+FFFD in place of each sequence of bytes that is not valid UTF-8.
[[nodiscard]] std::string valid_utf8(std::string_view text);

/// Returns the number of characters in `text`, which is UTF-8.
[[nodiscard]] std::size_t count_characters(std::string_view text);

}  // namespace infill
