#include "fleet/samples/mig.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "profiler/cards/listed_cards.hpp"

namespace infill::fleet {

int slices_of_profile(std::string_view profile) noexcept {
  const std::size_t unit = profile.find("g.");
  if (unit == std::string_view::npos || unit == 0) return 1;
  const char digit = profile[unit - 1];
  return digit >= '1' && digit <= '9' ? digit - '0' : 1;
}

int slices_of_card(std::string_view model) {
  const ListedCard* const card = card_meant_by(model);
  return card != nullptr && !card->mig.empty() ? slices_of_profile(card->mig.back().name) : 7;
}

double memory_share_of(std::string_view profile, std::string_view model) {
  const ListedCard* const card = card_meant_by(model);
  if (card == nullptr) return 0;
  const auto shape = std::ranges::find(card->mig, profile, &MigShape::name);
  return shape == card->mig.end() ? 0 : 1.0 * shape->memory_slices / card->mig.back().memory_slices;
}

bool may_have_mig(std::string_view model) {
  const ListedCard* const card = card_meant_by(model);
  return card == nullptr || !card->mig.empty();
}

std::string profile_of_size(double sms, double total_mib) {
  std::string closest;
  double least = std::numeric_limits<double>::max();
  for (const ListedCard& card : listed_cards()) {
    for (const MigShape& shape : card.mig) {
      // nvidia-smi counts only the SMs that are in compute instances, so memory weighs more.
      const double distance =
          (4 * std::abs(std::log(total_mib * MiB / static_cast<double>(shape.memory)))) +
          std::abs(std::log(std::max(1.0, sms) / shape.sms));
      if (distance >= least) continue;
      least = distance;
      closest = shape.name;
    }
  }
  return closest;
}

}  // namespace infill::fleet
