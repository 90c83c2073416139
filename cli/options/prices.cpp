#include "cli/options/prices.hpp"

#include <sstream>

#include <fmt/format.h>

#include "base/errors.hpp"
#include "base/input/numbers.hpp"
#include "base/text.hpp"
#include "profiler/cards/listed_cards.hpp"

namespace infill::cli {
namespace {

double parse_price(std::string_view text) {
  const std::optional<double> price = read_number(trimmed(text), DecimalMark::point);
  if (price && *price >= 0 && *price <= 1e9) return *price;
  throw InputError(
      fmt::format("\"{}\" is not the price of a GPU-hour. Give it like 2.5, or like l4=0.8,h100=3",
                  printable(text, 40)));
}

}  // namespace

PriceList::PriceList(const Options& options) {
  with_context("--price", [&] {
    for (const std::string& list : options.prices) {
      std::istringstream items(list);
      // "2,5" would otherwise pass as two prices, and "l4=0,8" as a price of 0.
      for (std::string item; std::getline(items, item, ',');) {
        const std::size_t sign = item.rfind('=');
        if (sign == std::string::npos) {
          if (item != list || of_any)
            throw InputError("give one price like 2.5, or one for each card like l4=0.8,h100=3");
          of_any = parse_price(item);
          continue;
        }
        const std::string card(trimmed(item.substr(0, sign)));
        if (std::ranges::any_of(
                by_card, [&](const Entry& one) { return lowercase(one.card) == lowercase(card); }))
          throw InputError(fmt::format("{} has two prices. Give one", printable(card)));
        by_card.push_back({card, parse_price(item.substr(sign + 1))});
      }
    }
  });
}

const PriceList::Entry* PriceList::entry_for(const std::string& model) const {
  const std::vector<std::string> words = model_words(model);
  const ListedCard* const listed = card_meant_by(model);
  const Entry* best = nullptr;
  std::size_t most_words = 0;
  for (const Entry& entry : by_card) {
    const std::vector<std::string> own = model_words(entry.card);
    // A card's key in the table may have other words than the driver's name for it.
    const bool fits =
        (listed != nullptr && card_called(entry.card) == listed) ||
        std::ranges::all_of(own, [&](auto& word) { return std::ranges::count(words, word) > 0; });
    if (!fits || own.size() <= most_words) continue;
    best = &entry;
    most_words = own.size();
  }
  return best;
}

}  // namespace infill::cli
