#pragma once

#include <string>

#include "report/page.hpp"

namespace infill {

/// Returns the chart as an HTML <figure> that holds its title, an inline SVG and a legend.
[[nodiscard]] std::string to_svg(const Chart& chart);

}  // namespace infill
