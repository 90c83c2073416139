#pragma once

#include <string>

#include "report/page.hpp"

namespace infill {

/// Returns the colour of a series. The first seven colours are Okabe and Ito's palette, which
/// colour-blind readers can tell apart.
[[nodiscard]] const char* colour(std::size_t series) noexcept;

/// Returns the entry of a legend for the series with this name and colour.
[[nodiscard]] std::string legend_item(std::string_view name, std::size_t series);

/// Returns the chart as an HTML <figure> that holds its title, an inline SVG and a legend.
[[nodiscard]] std::string to_svg(const Chart& chart);

}  // namespace infill
