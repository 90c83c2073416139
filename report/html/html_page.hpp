#pragma once

#include <string>

#include "report/page.hpp"

namespace infill {

/// Returns the page as one self-contained HTML file, which has no script and fetches nothing.
[[nodiscard]] std::string to_html(const Page& page);

}  // namespace infill
