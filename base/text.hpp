#pragma once

#include <exception>
#include <span>
#include <string>
#include <string_view>

#include <infill/units.hpp>

namespace infill {

[[nodiscard]] std::string lowercase(std::string_view text);

/// Without the spaces and tabs at its ends.
[[nodiscard]] std::string_view trimmed(std::string_view text);

/// `unknown WHAT "NAME"`, with the nearest known name if one is near, and the list of them.
[[nodiscard]] std::string unknown_name(std::string_view what, std::string_view name,
                                       std::span<const std::string_view> known);

/// `text` made safe for a terminal, and cut to `width` characters.
[[nodiscard]] std::string printable(std::string_view text, std::size_t width = 200);

/// `text` with U+FFFD in place of each byte that is no part of a UTF-8 character.
[[nodiscard]] std::string valid_utf8(std::string_view text);

}  // namespace infill
