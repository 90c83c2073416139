#include "packer/settings.hpp"

#include <algorithm>
#include <charconv>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <infill/error.hpp>

#include "base/text.hpp"

namespace infill {
namespace {

std::vector<std::string_view> split_at(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (std::size_t from = 0; from <= text.size(); from += parts.back().size() + 1) {
    parts.push_back(text.substr(from, text.find(separator, from) - from));
  }
  return parts;
}

template <class T>
T setting_value(std::string_view name, std::string_view text, T least, T most) {
  T value{};
  const auto [rest, error] = std::from_chars(text.begin(), text.end(), value);
  if (error == std::errc{} && rest == text.end() && value >= least && value <= most) return value;
  throw InputError(fmt::format("{} is \"{}\". Give a {}number from {} to {}", name,
                               printable(text, 40), std::is_integral_v<T> ? "whole " : "", least,
                               most));
}

}  // namespace

PolicyChoice PolicyChoice::parse(std::string_view text) {
  const std::vector<std::string_view> parts = split_at(text, ':');
  PolicyChoice choice{std::string(parts[0])};
  for (const std::string_view part : std::span(parts).subspan(1)) {
    const std::vector<std::string_view> sides = split_at(part, '=');
    if (sides.size() != 2 || !choice.settings.emplace(sides[0], sides[1]).second) {
      throw InputError(
          fmt::format("\"{}\" is no setting, or repeats one. Write it like xsched:depth=4",
                      printable(part, 40)));
    }
  }
  return choice;
}

std::string PolicyChoice::text() const {
  std::string text = name;
  for (const auto& [key, value] : settings) text += fmt::format(":{}={}", key, value);
  return text;
}

const std::string* Settings::find(std::string_view name) {
  known_.push_back(name);
  const auto found = choice_.settings.find(std::string(name));
  return found == choice_.settings.end() ? nullptr : &found->second;
}

double Settings::number(std::string_view name, double fallback, double least, double most) {
  const std::string* const text = find(name);
  return text == nullptr ? fallback : setting_value(name, *text, least, most);
}

int Settings::whole(std::string_view name, int fallback, int least, int most) {
  const std::string* const text = find(name);
  return text == nullptr ? fallback : setting_value(name, *text, least, most);
}

std::vector<int> Settings::list(std::string_view name, int least, int most) {
  std::vector<int> values;
  if (const std::string* const text = find(name)) {
    for (const std::string_view part : split_at(*text, '/')) {
      values.push_back(setting_value(name, part, least, most));
    }
  }
  return values;
}

void Settings::finish() const {
  for (const auto& [name, value] : choice_.settings) {
    if (known_.empty()) throw InputError(choice_.name + " has no settings. Give its name alone");
    if (std::ranges::count(known_, name) == 0) {
      throw InputError(choice_.name + ": " + unknown_name("setting", name, known_));
    }
  }
}

std::string list_text(const std::vector<int>& values) {
  return fmt::format("{}", fmt::join(values, "/"));
}

}  // namespace infill
