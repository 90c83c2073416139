#pragma once

#include <string>
#include <string_view>

#include "report/page.hpp"

// Draws the pictures that must wrap to fit a narrow window, and so are not one SVG each.

namespace infill {

/// The style sheet that these pictures need.
extern const std::string_view picture_style;

[[nodiscard]] std::string to_html(const NodeMap& map);
[[nodiscard]] std::string to_html(const Gauges& gauges);
[[nodiscard]] std::string to_html(const Strips& strips);

}  // namespace infill
