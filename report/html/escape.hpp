#pragma once

#include <string>
#include <string_view>

namespace infill {

/// Returns `text` as valid UTF-8 that is safe between HTML tags and inside a quoted attribute.
[[nodiscard]] std::string escape_html(std::string_view text);

}  // namespace infill
