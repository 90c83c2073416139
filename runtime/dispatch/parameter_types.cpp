#include "runtime/dispatch/parameter_types.hpp"

#include <algorithm>
#include <array>

#include <fmt/format.h>

namespace infill {
namespace {

struct NumberType {
  std::string_view name;
  ArgumentType::Kind kind;
  std::uint16_t size;
};

// The types of numbers, as the demangler spells them.
constexpr auto number_types = [] {
  using enum ArgumentType::Kind;
  return std::to_array<NumberType>({{"bool", integer, 1},
                                    {"char", integer, 1},
                                    {"signed char", integer, 1},
                                    {"unsigned char", integer, 1},
                                    {"short", integer, 2},
                                    {"unsigned short", integer, 2},
                                    {"int", integer, 4},
                                    {"unsigned int", integer, 4},
                                    {"long", integer, 8},
                                    {"unsigned long", integer, 8},
                                    {"long long", integer, 8},
                                    {"unsigned long long", integer, 8},
                                    {"__half", floating, 2},
                                    {"__nv_bfloat16", floating, 2},
                                    {"float", floating, 4},
                                    {"double", floating, 8}});
}();

std::string_view without_qualifiers(std::string_view text) {
  for (const std::string_view qualifier : {" restrict", " volatile", " const"}) {
    if (text.ends_with(qualifier)) text.remove_suffix(qualifier.size());
  }
  return text;
}

ArgumentType read_type(std::string_view text) {
  text = without_qualifiers(text);
  if (text == "unsigned long long") return ArgumentType::of<unsigned long long>();
  if (text == "infill::ItemRange") return ArgumentType::of<ItemRange>();
  const bool is_pointer = text.ends_with('*');
  if (is_pointer) text = without_qualifiers(text.substr(0, text.size() - 1));
  const auto* const found = std::ranges::find(number_types, text, &NumberType::name);
  const NumberType number = found != number_types.end() ? *found : NumberType{};
  if (is_pointer) return {ArgumentType::Kind::pointer, number.kind, number.size};
  return {number.kind};
}

}  // namespace

// The name is read backwards from its last bracket, since the template arguments and namespaces in
// front of the parameters may hold brackets and commas too.
std::vector<ParameterType> parameter_types(std::string_view name) {
  if (!name.ends_with(')')) return {};
  std::vector<ParameterType> parameters;
  int depth = 0;
  for (std::size_t end = name.size() - 1, i = end; i-- > 0;) {
    const char c = name[i];
    if (depth > 0 || (c != ',' && c != '(')) {
      if (c == ')' || c == '>') ++depth;
      if (c == '(' || c == '<') --depth;
      continue;
    }
    std::string_view text = name.substr(i + 1, end - i - 1);
    if (text.starts_with(' ')) text.remove_prefix(1);
    if (!text.empty()) parameters.insert(parameters.begin(), {std::string(text), read_type(text)});
    if (c == '(') return parameters;
    end = i;
  }
  return {};
}

bool suits(ArgumentType argument, ArgumentType parameter) noexcept {
  using enum ArgumentType::Kind;
  const auto is_either = [&](ArgumentType::Kind kind) {
    return argument.kind == kind || parameter.kind == kind;
  };
  if (is_either(other)) return true;
  if (is_either(item_range)) return argument.kind == parameter.kind;
  if (is_either(integer_or_pointer)) return !is_either(floating);
  if (argument.kind != parameter.kind) return false;
  return argument.target == other || parameter.target == other ||
         (argument.target == parameter.target && argument.target_size == parameter.target_size);
}

std::string in_words(ArgumentType type) {
  using enum ArgumentType::Kind;
  if (type.kind == floating) return "a floating-point number";
  if (type.kind == item_range) return "an ItemRange";
  if (type.kind != pointer) return "an integer";
  if (type.target == other) return "a pointer";
  return fmt::format("a pointer to {}-byte {}", type.target_size,
                     type.target == floating ? "floating-point numbers" : "integers");
}

}  // namespace infill
