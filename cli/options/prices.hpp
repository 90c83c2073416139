#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/options/options.hpp"

namespace infill::cli {

/// The prices of a GPU-hour, as --price gives them.
struct PriceList {
  struct Entry {
    std::string card;
    double price = 0;
  };

  /// @throws InputError
  explicit PriceList(const Options& options);

  [[nodiscard]] bool empty() const noexcept { return !of_any && by_card.empty(); }

  /// Returns the entry for a card as a log names it, or null. An entry fits if the name has all of
  /// its words, so "h100" fits "NVIDIA H100 PCIe". The entry with the most words wins.
  [[nodiscard]] const Entry* entry_for(const std::string& model) const;

  std::optional<double> of_any;
  std::vector<Entry> by_card;
};

}  // namespace infill::cli
