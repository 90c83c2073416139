#pragma once

#include <cstdint>
#include <string>
#include <utility>

#include "base/json.hpp"

namespace infill {

/// Sets the duration of a Chrome trace event, and returns the event as JSON with its start added.
/// `start` and `end` are CUPTI's timestamps, in nanoseconds since 1970.
[[nodiscard]] inline std::string timed_event(Json& event, std::uint64_t start, std::uint64_t end) {
  event["dur"] = static_cast<double>(end - start) / 1000;
  // The start is written digit by digit. In microseconds it has 19 digits, and the library would
  // store it in a double, which keeps 16.
  std::string text = compact_json(event);
  text.pop_back();
  return std::move(text) + ",\"ts\":" + std::to_string(start / 1000) + '.' +
         std::to_string(1000 + (start % 1000)).substr(1) + '}';
}

}  // namespace infill
