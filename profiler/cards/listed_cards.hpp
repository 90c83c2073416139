#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <infill/gpu.hpp>

// This file reads cards.toml, the table of the cards that infill knows by name.

namespace infill {

/// A `MigShape` is one kind of MIG instance that a card offers.
struct MigShape {
  std::string name;  ///< The name, such as "3g.40gb", which starts with the compute slices.
  int memory_slices = 0;
  int sms = 0;
  Bytes memory = 0;  ///< The memory that a process can use, which is less than the name says.
};

struct ListedCard {
  std::string key;  ///< The short name that `--device` takes, such as "a100-80gb".
  std::vector<std::string> driver_names;
  /// The card's properties, without the limits that follow from its compute capability.
  GpuSpec gpu;
  std::vector<MigShape> mig;  ///< The shapes from the smallest up. The last is the whole card.
};

[[nodiscard]] std::span<const ListedCard> listed_cards();

/// Splits a name into lower-case words, and drops the brands. "NVIDIA GeForce RTX 4070 Ti" and
/// "rtx4070-ti" both give "4070" and "ti". Any MIG shape at the end is dropped too.
[[nodiscard]] std::vector<std::string> model_words(std::string_view name);

/// Returns the card that has exactly this key or name, apart from case, punctuation and a brand
/// such as "NVIDIA GeForce". Returns null if there is none.
[[nodiscard]] const ListedCard* card_called(std::string_view name);

/// Returns the card that a driver or a tool means by `name`, or null if the name leaves doubt.
/// "A100-SXM-80GB" is the A100 80GB, but an "RTX 4090 Laptop GPU" is not an RTX 4090. The name of a
/// MIG instance gives the card that the instance is part of.
[[nodiscard]] const ListedCard* card_meant_by(std::string_view name);

/// Returns the shape that a name such as "NVIDIA A100-SXM4-80GB MIG 1g.10gb" ends with, or null.
[[nodiscard]] const MigShape* mig_shape_in(std::string_view name, const ListedCard& card);

}  // namespace infill
