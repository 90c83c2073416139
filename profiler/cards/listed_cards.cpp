#include "profiler/cards/listed_cards.hpp"

#include <algorithm>
#include <cctype>
#include <cmath>

#include <toml++/toml.h>

#include "base/text.hpp"

extern "C" const char infill_cards_toml[];  // NOLINT(modernize-avoid-c-arrays)

namespace infill {
namespace {

// The part of its peak bandwidth that a card's memory sustains. NeuSight's element-wise operators
// give these: a V100 holds 88% and an A100 84%, but a T4, whose error correction shares the
// bandwidth, only 73%.
constexpr double usual_dram_share = 0.86;
constexpr double dram_share_with_inline_ecc = 0.73;

std::vector<MigShape> read_mig(toml::node_view<const toml::node> mig,
                               std::span<const ListedCard> earlier) {
  if (const auto key = mig.value<std::string>())
    return std::ranges::find(earlier, *key, &ListedCard::key)->mig;
  std::vector<MigShape> shapes;
  for (std::size_t i = 0; mig[i]; ++i) {
    shapes.push_back({mig[i][0].value_or(""), mig[i][1].value_or(0), mig[i][2].value_or(0),
                      std::llround(mig[i][3].value_or(0.0) * 1024) * MiB});
  }
  return shapes;
}

ListedCard read_card(const toml::table& row, std::span<const ListedCard> earlier) {
  const auto capability = row["compute_capability"];
  ListedCard card{.key = row["key"].value_or(""),
                  .driver_names = {},
                  .gpu = {.name = row["name"].value_or(""),
                          .capability = {capability[0].value_or(0), capability[1].value_or(0)},
                          .sms = row["sms"].value_or(0),
                          .memory = row["memory_gib"].value_or(0) * GiB,
                          .l2 = row["l2_mib"].value_or(0) * MiB,
                          .clock_mhz = row["clock_mhz"].value_or(0.0),
                          .dram_gb_per_s = row["dram_gb_per_s"].value_or(0.0),
                          .sustained_dram_share = row["has_inline_ecc"].value_or(false)
                                                      ? dram_share_with_inline_ecc
                                                      : usual_dram_share,
                          .fp16_tflops = row["fp16_tflops"].value_or(0.0),
                          .tf32_tflops = row["tf32_tflops"].value_or(0.0),
                          .watts = row["watts"].value_or(0.0)},
                  .mig = read_mig(row["mig"], earlier)};
  for (const toml::node& name : *row["driver_names"].as_array())
    card.driver_names.emplace_back(name.value_or(""));
  return card;
}

std::string joined_words(std::string_view name) {
  std::string joined;
  for (const std::string& word : model_words(name)) joined += word;
  return joined;
}

}  // namespace

std::vector<std::string> model_words(std::string_view name) {
  std::vector<std::string> words;
  std::string word;
  for (const char c : lowercase(name) + ' ') {
    if (std::isalnum(static_cast<unsigned char>(c)) != 0) {
      word += c;
      continue;
    }
    if (word == "mig") break;
    for (const std::string_view brand : {"nvidia", "tesla", "quadro", "geforce", "rtx"}) {
      if (word.starts_with(brand)) word.erase(0, brand.size());
    }
    if (!word.empty()) words.push_back(std::exchange(word, {}));
  }
  return words;
}

std::span<const ListedCard> listed_cards() {
  // The list is never destroyed, since a scheduler's threads may outlive the program's statics.
  static const auto* const cards = [] {
    auto* const read = new std::vector<ListedCard>;
    const toml::table file = toml::parse(static_cast<const char*>(infill_cards_toml));
    for (const toml::node& row : *file["card"].as_array())
      read->push_back(read_card(*row.as_table(), *read));
    return read;
  }();
  return *cards;
}

const ListedCard* card_called(std::string_view name) {
  const auto is_same = [wanted = joined_words(name)](const std::string& other) {
    return joined_words(other) == wanted;
  };
  for (const ListedCard& card : listed_cards()) {
    if (is_same(card.key) || is_same(card.gpu.name) ||
        std::ranges::any_of(card.driver_names, is_same))
      return &card;
  }
  return nullptr;
}

const ListedCard* card_meant_by(std::string_view name) {
  if (const ListedCard* const card = card_called(name)) return card;
  const std::vector<std::string> words = model_words(name);
  const auto has = [](const std::vector<std::string>& list, std::string_view word) {
    return std::ranges::find(list, word) != list.end();
  };
  // Of the cards whose keys the name contains, choose the one with the longest key.
  const ListedCard* best = nullptr;
  std::size_t best_length = 0;
  for (const ListedCard& card : listed_cards()) {
    const std::vector<std::string> key = model_words(card.key);
    // Each of these words makes another card of a model.
    const auto others = {"laptop", "mobile", "max", "d", "ti", "super", "nvl", "pcie", "ada"};
    if (key.size() > best_length &&
        std::ranges::all_of(key, [&](auto& word) { return has(words, word); }) &&
        std::ranges::none_of(others,
                             [&](auto word) { return has(words, word) && !has(key, word); })) {
      best = &card;
      best_length = key.size();
    }
  }
  return best;
}

const MigShape* mig_shape_in(std::string_view name, const ListedCard& card) {
  const std::string lower = lowercase(name);
  const auto shape = std::ranges::find_if(card.mig, [&](const MigShape& one) {
    return lower.find(one.name, lower.find("mig")) != std::string::npos;
  });
  return shape != card.mig.end() ? &*shape : nullptr;
}

}  // namespace infill
