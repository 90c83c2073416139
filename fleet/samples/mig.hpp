#pragma once

#include <string>
#include <string_view>

// What a log's few facts about MIG mean. A card has up to 7 compute slices, and an instance has
// some of them.

namespace infill::fleet {

/// Returns the compute slices of a profile such as "3g.40gb" or "1c.3g.40gb", or 1 if it is empty.
[[nodiscard]] int slices_of_profile(std::string_view profile) noexcept;

/// Returns the compute slices of a whole card of this model, or 7 if the model is not listed.
[[nodiscard]] int slices_of_card(std::string_view model);

/// Returns the fraction of a card's memory that an instance of this profile takes, or 0 if the card
/// or its profile is not listed.
[[nodiscard]] double memory_share_of(std::string_view profile, std::string_view model);

/// Returns false if the card of this model is known to have no MIG.
[[nodiscard]] bool may_have_mig(std::string_view model);

/// Returns the listed profile that comes closest to an instance of this size. nvidia-smi shows an
/// instance's size, but not its profile.
[[nodiscard]] std::string profile_of_size(double sms, double total_mib);

/// Returns the most memory that MIG itself holds in an instance of this many slices. An A100 80GB
/// shows 36 MiB for each slice, and the rest is a margin for other cards.
[[nodiscard]] constexpr double mig_overhead_mib(int slices) noexcept {
  return 10 + (40.0 * slices);
}

}  // namespace infill::fleet
