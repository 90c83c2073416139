#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include <fmt/format.h>
#include <toml++/toml.h>

#include "base/errors.hpp"
#include "base/text.hpp"

// Reads TOML for scenario files and tenant files. Everything here throws `InputError`.

namespace infill {

/// A word that a key may be set to, and its meaning. `find_named` searches lists of these.
template <class Value>
struct Choice {
  std::string_view name;
  Value value;
};

[[nodiscard]] inline toml::table parse_toml(std::string_view text) {
  try {
    return toml::parse(text);
  } catch (const toml::parse_error& error) {
    throw InputError(fmt::format("line {}: it is not valid TOML: {}. Correct that line",
                                 error.source().begin.line, printable(error.description())));
  }
}

[[nodiscard]] inline std::string line_of(const toml::node& node) {
  return fmt::format("line {}", node.source().begin.line);
}

/// Reads one table's keys, so that every error names its line and its key. The constructor refuses
/// keys that are not in `known`.
class Keys {
 public:
  Keys(const toml::table& table, std::initializer_list<std::string_view> known) : table_(table) {
    for (const auto& [key, value] : table) {
      if (std::ranges::find(known, key.str()) != known.end()) continue;
      throw InputError(line_of(value) + ": " + unknown_name("key", key.str(), known));
    }
  }

  /// Calls `use` with the string at `key`, if the key is present. The error for a value of another
  /// type shows `example`.
  template <class Use>
  void text(std::string_view key, std::string_view example, Use use) const {
    with(key, [&](const toml::node& node) {
      if (!node.is_string())
        throw InputError(fmt::format("must be in quotes, like \"{}\"", example));
      use(node.as_string()->get());
    });
  }

  /// Returns the list of strings at `key`, which is empty if the key is absent.
  [[nodiscard]] std::vector<std::string> texts(std::string_view key,
                                               std::string_view example) const {
    std::vector<std::string> list;
    with(key, [&](const toml::node& node) {
      if (!node.is_array() || !node.is_homogeneous(toml::node_type::string))
        throw InputError(fmt::format("must be a list of words in quotes, like {}", example));
      for (const toml::node& item : *node.as_array()) list.push_back(item.as_string()->get());
    });
    return list;
  }

  /// Returns the number at `key`, which must be from `low` to `high`, or nullopt if the key is
  /// absent.
  template <class Number>
  [[nodiscard]] std::optional<Number> number(std::string_view key, Number low, Number high) const {
    std::optional<Number> value;
    with(key, [&](const toml::node& node) {
      if (node.is_number()) value = node.value<Number>();
      if (value && *value >= low && *value <= high) return;
      throw InputError(fmt::format("must be a {} from {} to {}, without quotes",
                                   std::is_integral_v<Number> ? "whole number" : "number", low,
                                   high));
    });
    return value;
  }

  /// Returns the boolean at `key`, or `absent` if the key is absent.
  [[nodiscard]] bool flag(std::string_view key, bool absent = false) const {
    with(key, [](const toml::node& node) {
      if (!node.is_boolean()) throw InputError("must be true or false, without quotes");
    });
    return table_[key].value_or(absent);
  }

 private:
  template <class Use>
  void with(std::string_view key, Use use) const {
    if (const toml::node* const node = table_.get(key)) {
      with_context(fmt::format("{}: {}", line_of(*node), key), [&] { use(*node); });
    }
  }

  const toml::table& table_;
};

}  // namespace infill
