#pragma once

#include <optional>
#include <string>

#include <nlohmann/json.hpp>

#include <infill/units.hpp>

namespace infill {

/// A `Json` object keeps its members in the order in which they were added, so that a file can
/// begin with the member that says what it is.
using Json = nlohmann::ordered_json;

/// Users' files are parsed into this type, because `Json` takes quadratic time to parse an object
/// with very many members.
using ParsedJson = nlohmann::json;

/// Returns the value, or null if there is none.
template <class T>
[[nodiscard]] Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

/// Returns the time as a number of microseconds, or null if there is no time.
[[nodiscard]] inline Json micros(std::optional<Duration> time) {
  return time ? Json(Micros(*time).count()) : Json();
}

/// Returns `value` as JSON on one line. Invalid UTF-8, which a kernel's name may hold, becomes
/// U+FFFD instead of an exception.
[[nodiscard]] inline std::string compact_json(const Json& value) {
  return value.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace infill
