#pragma once

#include <cstdint>
#include <functional>
#include <string_view>
#include <vector>

#include "base/input/input_file.hpp"

namespace infill::fleet {

struct Line {
  std::string_view text;  ///< The line without its line end.
  std::int64_t number = 0;
  /// Whether the file stops here without a line end, as when its writer was killed.
  bool is_open = false;
};

/// Calls `visit` with each line. An `InputError` from `visit` is thrown again with the line's
/// number.
void for_each_line(InputFile& input, const std::function<void(const Line&)>& visit);

/// Returns the parts of `text` between the separators, leaving out empty ones.
[[nodiscard]] std::vector<std::string_view> words_of(std::string_view text,
                                                     std::string_view separators = " \t");

}  // namespace infill::fleet
