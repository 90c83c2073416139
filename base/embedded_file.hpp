#pragma once

#include <algorithm>
#include <span>
#include <string_view>
#include <vector>

#include <infill/error.hpp>

#include "base/text.hpp"

namespace infill {

/// A text file that the build embeds in the program. The name has no extension.
struct EmbeddedFile {
  std::string_view name;
  std::string_view text;
};

/// Returns the item called `name`. `what` is the word for such an item in the error message.
/// @throws InputError listing the known names, if no item has that name.
template <class Item, std::size_t Extent>
[[nodiscard]] const Item& find_named(std::span<const Item, Extent> items, std::string_view what,
                                     std::string_view name) {
  const auto found = std::ranges::find(items, name, &Item::name);
  if (found != items.end()) return *found;
  std::vector<std::string_view> names(items.size());
  std::ranges::transform(items, names.begin(), &Item::name);
  throw InputError(unknown_name(what, name, names));
}

}  // namespace infill
